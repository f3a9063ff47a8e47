package main

import (
	"bytes"
	"encoding/json"
	"reflect"

	"github.com/bytedance/sonic"
	"github.com/bytedance/sonic/encoder"
	goccy "github.com/goccy/go-json"

	"github.com/takeln/takeln/bench/graphs"
	"github.com/takeln/takeln/runtime/codec"
)

// A sample is a state to encode and decode. Package encoding/json is the judge of every side.
type sample[T any] struct {
	value T
	codec *codec.Type[T]
}

func smallState() sample[graphs.Ticket] {
	return sample[graphs.Ticket]{graphs.Ticket{
		ID: 48151623, Customer: "northwind-traders", Subject: "The parcel came late and the invoice is for the wrong amount",
		Score: 0.875, Urgent: true, Attempts: 2, Labels: []string{"billing", "delivery", "refund"},
	}, graphs.Ticket{}.TakelnInput().Type}
}

func largeState(words vocabulary, messages int) sample[graphs.Chat] {
	return sample[graphs.Chat]{graphs.Chat{Topic: "refund", Turn: messages, Turns: messages, Messages: words.messages(messages)},
		graphs.Chat{}.TakelnInput().Type}
}

// batch is how many calls on so many bytes take long enough to hide the clock's cost.
func batch(l *lab, size int) int { return l.size(1 + 1_000_000/size) }

func (s sample[T]) expect(got *T) {
	expect("that the value came back", reflect.DeepEqual(got, &s.value), true)
}

// encoder times a function that encodes into a buffer that it reuses.
func (s sample[T]) encoder(l *lab, encode func(buf []byte) []byte) trial {
	buf := encode(nil)
	want := bytes.Clone(buf)
	var back T
	check(json.Unmarshal(want, &back))
	s.expect(&back)
	timed := repeating(batch(l, len(want)), 1, func() { buf = encode(buf[:0]) })
	return func(w *watch) {
		timed(w)
		expect("that the JSON is as before", bytes.Equal(buf, want), true)
	}
}

func (s sample[T]) decoder(l *lab, decode func(data []byte, v *T) error) trial {
	data := must(s.codec.Append(nil, &s.value))
	var got, zero T
	timed := repeating(batch(l, len(data)), 1, func() {
		got = zero
		check(decode(data, &got))
	})
	return func(w *watch) {
		timed(w)
		s.expect(&got)
	}
}

func (s sample[T]) encoding(l *lab) field {
	var out bytes.Buffer
	stream := goccy.NewEncoder(&out)
	return field{
		ours: s.encoder(l, func(buf []byte) []byte { return must(s.codec.Append(buf, &s.value)) }),
		peers: []peer{
			{"go-json", s.encoder(l, func([]byte) []byte {
				out.Reset()
				check(stream.EncodeWithOption(&s.value, goccy.DisableHTMLEscape()))
				return out.Bytes()
			})},
			{"sonic", s.encoder(l, sonicEncoder(&s.value))},
		},
	}
}

func sonicEncoder[T any](v *T) func([]byte) []byte {
	var out []byte // outside the function, where it would be allocated on each call
	return func(buf []byte) []byte {
		out = buf
		check(encoder.EncodeInto(&out, v, 0))
		return out
	}
}

func (s sample[T]) decoding(l *lab) field {
	return field{ours: s.decoder(l, s.codec.Parse), peers: []peer{
		{"go-json", s.decoder(l, func(data []byte, v *T) error { return goccy.Unmarshal(data, v) })},
		{"sonic", s.decoder(l, func(data []byte, v *T) error { return sonic.Unmarshal(data, v) })},
	}}
}
