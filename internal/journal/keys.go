package journal

import (
	"bytes"
	"crypto/aes"
	"crypto/cipher"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
)

const (
	keySize   = 32
	keyIDSize = 4
)

// ErrKey means that something is sealed, and no key that was given opens it.
var ErrKey = errors.New("it is sealed")

// Keys seal what is saved. The first seals, and any of them opens.
type Keys struct {
	secrets [][]byte
	ids     [][]byte
}

// NewKeys checks and copies keys.
func NewKeys(keys ...[]byte) (*Keys, error) {
	k := new(Keys)
	for i, key := range keys {
		if len(key) != keySize {
			return nil, fmt.Errorf("key %d has %d bytes, and must have %d", i+1, len(key), keySize)
		}
		k.secrets = append(k.secrets, bytes.Clone(key))
		k.ids = append(k.ids, derive(key, "takeln key id")[:keyIDSize])
	}
	return k, nil
}

func derive(key []byte, purpose string) []byte {
	mac := hmac.New(sha256.New, key)
	mac.Write([]byte(purpose))
	return mac.Sum(nil)
}

// A threadKey is a key as one thread uses it. Random nonces are safe for 2³²
// messages to a key, which a busy store would reach but a thread cannot.
type threadKey struct {
	id   []byte
	aead cipher.AEAD
}

func (k *Keys) forThread(thread string) []threadKey {
	if k == nil {
		return nil
	}
	keys := make([]threadKey, len(k.secrets))
	for i, secret := range k.secrets {
		// Neither call fails, given a 32-byte key and an AES block.
		block, _ := aes.NewCipher(derive(secret, "takeln thread "+thread))
		aead, _ := cipher.NewGCMWithRandomNonce(block)
		keys[i] = threadKey{id: k.ids[i], aead: aead}
	}
	return keys
}

func place(header []byte, seq int64) []byte {
	return binary.BigEndian.AppendUint64(bytes.Clone(header), uint64(seq))
}

// seal replaces the body of the frame at buf[start] with the key's id and the ciphertext.
func (k *threadKey) seal(buf []byte, start int, seq int64) []byte {
	body := start + headerSize
	sealed := k.aead.Seal(nil, nil, buf[body:], place(buf[start:body], seq))
	return append(append(buf[:body], k.id...), sealed...)
}

// sealed reports whether a sealed frame bears this key's id.
func (k *threadKey) sealed(frame []byte) bool { return bytes.HasPrefix(frame[headerSize:], k.id) }

func unseal(keys []threadKey, frame []byte, seq int64) ([]byte, error) {
	if len(keys) == 0 {
		return nil, fmt.Errorf("%w, and no key was given", ErrKey)
	}
	err := fmt.Errorf("%w with a key that was not given; keep older keys until threads are resealed", ErrKey)
	for _, k := range keys {
		if !k.sealed(frame) {
			continue
		}
		body, refused := k.aead.Open(nil, nil, frame[headerSize+keyIDSize:], place(frame[:headerSize], seq))
		if refused == nil {
			return body, nil
		}
		err = errors.New("its seal is broken: it was altered, or belongs to another thread or place")
	}
	return nil, err
}
