package codec

import (
	"fmt"
	"strings"
)

// maxPointerTokens is far more than AppendPatch writes. It bounds recursion,
// and how often Apply reads any one byte.
const maxPointerTokens = 4096

// Apply returns doc with the RFC 6902 patches applied in order. It knows the
// operations add, remove and replace; an empty patch changes nothing. Members
// keep their order, and values their text. Errors wrap [ErrDecode].
func Apply(doc []byte, patches ...[]byte) (out []byte, err error) {
	at := -1
	defer func() {
		// A failure's path is left out: without the types, any part of it may be secret.
		if f := asFailure(recover()); f != nil && at < 0 {
			err = fmt.Errorf("%w the document: %s", ErrDecode, f.reason)
		} else if f != nil {
			err = fmt.Errorf("%w patch %d of %d: %s", ErrDecode, at+1, len(patches), f.reason)
		}
	}()
	r := &Reader{s: doc}
	var root node
	if c := r.peek(); c == '{' || c == '[' {
		root.opened = readContainer(r)
	} else {
		root.text = r.raw()
	}
	r.end()

	size := len(doc)
	for i, patch := range patches {
		if len(patch) == 0 {
			continue
		}
		at, size = i, size+len(patch)
		r := newReader(patch)
		for more := r.openArray(); more; more = r.more(']') {
			readOperation(r).apply(&root)
		}
		r.end()
		r.release()
	}
	return root.append(make([]byte, 0, size)), nil
}

type operation struct {
	op, path string
	value    []byte
}

func refuse(reason string) { panic(&failure{reason: reason}) }

func readOperation(r *Reader) operation {
	o := operation{path: "missing"}
	for more := r.openObject(); more; more = r.more('}') {
		switch r.name() {
		case "op":
			o.op = r.text()
		case "path":
			o.path = r.text()
		case "value":
			o.value = r.raw()
		default:
			r.raw()
		}
	}
	switch {
	case o.op != "add" && o.op != "replace" && o.op != "remove":
		refuse("an operation is not add, replace or remove")
	case o.op != "remove" && o.value == nil:
		refuse("an operation has no value")
	case o.path == "" && o.op == "remove":
		refuse("an operation removes the whole document")
	case o.path != "" && o.path[0] != '/', strings.Count(o.path, "/") > maxPointerTokens:
		refuse("an operation has no valid path")
	}
	return o
}

var tokenUnescaper = strings.NewReplacer("~1", "/", "~0", "~")

func (o operation) apply(n *node) {
	for rest, deeper := strings.CutPrefix(o.path, "/"); deeper; {
		var token string
		if token, rest, deeper = strings.Cut(rest, "/"); strings.Contains(token, "~") {
			token = tokenUnescaper.Replace(token)
		}
		switch {
		case deeper || o.op == "replace":
			n = n.open().find(token)
		case o.op == "add":
			n.open().add(token, node{text: o.value})
			return
		default:
			n.open().remove(token)
			return
		}
	}
	*n = node{text: o.value}
}
