package journal

import (
	"slices"

	"github.com/takeln/takeln/runtime/codec"
)

// A Document is JSON, and the patches that bring it up to date.
type Document struct {
	Base    []byte
	Patches [][]byte
	// outer, unless it is nil, stands for Base. A branch refers to the state that it began from, so that that is saved once.
	outer *Document
}

// JSON returns the document with its patches applied.
func (d *Document) JSON() ([]byte, error) {
	if d.outer != nil {
		base, err := d.outer.JSON()
		if err != nil || len(d.Patches) == 0 {
			return base, err
		}
		return codec.Apply(base, d.Patches...)
	}
	if len(d.Patches) > 0 {
		patched, err := codec.Apply(d.Base, d.Patches...)
		if err != nil {
			return nil, err
		}
		*d = Document{Base: patched}
	}
	return d.Base, nil
}

// detached returns the same document, which refers to no other.
func (d *Document) detached() Document {
	if d.outer == nil {
		return *d
	}
	outer := d.outer.detached()
	return Document{Base: outer.Base, Patches: slices.Concat(outer.Patches, d.Patches)}
}

// outgrown reports whether the patches of a branch are larger than a copy of the state is likely to be.
func (d *Document) outgrown() bool {
	if d.outer == nil {
		return false
	}
	size := 0
	for _, patch := range d.Patches {
		size += len(patch)
	}
	return size > max(len(d.outer.detached().Base), 16<<10)
}

// code codes a document that either has no patches, or refers to another. If so, relinking says which.
func (d *Document) code(c *coder) {
	refers := d.outer != nil
	c.flags(&refers)
	if !refers {
		c.bytes(&d.Base)
		return
	}
	list(c, &d.Patches, func(patch *[]byte, c *coder) { c.bytes(patch) })
	if c.reading {
		d.outer = new(Document)
	}
}
