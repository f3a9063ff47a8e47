package main

import (
	"math/rand/v2"
	"strings"

	"github.com/takeln/takeln/bench/graphs"
)

const messageBytes = 1000

// A vocabulary is the words that a kind of text is drawn from.
type vocabulary []string

var (
	english = vocabulary(append(strings.Fields(`the of a to and in that it was for on with as at by from order refund customer
		shipped late because warehouse could not find parcel, please check whether invoice matches amount. we will reply
		within two days after review, thanks for waiting. delivery address changed since last week so courier returned`), "done.\n"))
	nonASCII = vocabulary(strings.Fields(`注文 返金 お客様 配送が遅れました 请检查发票 金额 заказ возврат доставка задержана
		παραγγελία größer déjà الطلب استرداد 주문 환불 🙂 📦`))
	escapes = vocabulary{`"id":`, `"C:\\tmp\\a"`, "{\n\t", "\n}", `\d+\.\w`, "\t\t", "\r\n", `"ok"`, "\x1b[0m", `<a href="x">`}
)

// messages returns n different messages of messageBytes each, the same on every call.
func (v vocabulary) messages(n int) []graphs.Message {
	random := rand.New(rand.NewPCG(1, 2))
	messages := make([]graphs.Message, n)
	for i := range messages {
		text := make([]byte, 0, messageBytes)
		for {
			word := v[random.IntN(len(v))]
			if len(text)+len(word) >= messageBytes {
				break
			}
			text = append(append(text, word...), ' ')
		}
		content := string(text) + strings.Repeat(".", messageBytes-len(text))
		messages[i] = graphs.Message{Role: []string{"user", "assistant"}[i%2], Content: content, Tokens: 200 + random.IntN(100)}
	}
	return messages
}
