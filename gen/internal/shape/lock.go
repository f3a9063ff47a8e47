package shape

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"go/token"
	"go/types"
	"slices"
	"strconv"
	"strings"

	"github.com/takeln/takeln/gen/internal/diag"
	"github.com/takeln/takeln/runtime/codec"
)

// A Lock describes a saved shape. encoding/json writes and reads it, always as the same bytes.
type Lock struct {
	// Root, like each reference to a type, is a key of Types or else a kind and any size, as in int64.
	Root  string                `json:"root"`
	Types map[string]LockedType `json:"types,omitempty"`
}

// A LockedType is a type that a kind and size do not describe.
type LockedType struct {
	Kind Kind `json:"kind"`
	// Go is the name of a type that marshals itself.
	Go   string `json:"go,omitempty"`
	Len  int    `json:"len,omitempty"`
	Key  string `json:"key,omitempty"`
	Elem string `json:"elem,omitempty"`
	// Members are those of a struct, or the types of a oneof.
	Members []LockedMember `json:"members,omitempty"`
}

// A LockedMember is one name in a saved object.
type LockedMember struct {
	Name     string `json:"name"`
	Type     string `json:"type"`
	Optional bool   `json:"optional,omitempty"`
}

// Lock describes what t saves.
func (t *Type) Lock() Lock {
	lock := Lock{Types: map[string]LockedType{}}
	names := map[*Type]string{}
	var describe func(t *Type) string
	describe = func(t *Type) string {
		if t == nil {
			return ""
		}
		if len(t.children()) == 0 && !t.Opaque() && t.Kind != Struct {
			return t.scalarName()
		}
		if name, done := names[t]; done {
			return name
		}
		name := shortName(t.Go)
		if _, unnamed := types.Unalias(t.Go).(*types.Struct); unnamed {
			name = "struct"
		} else if t.Kind == Quoted {
			name = "quoted " + name
		}
		for base, n := name, 2; lock.Types[name].Kind != "" || name == "any"; n++ {
			name = base + "#" + strconv.Itoa(n)
		}
		names[t], lock.Types[name] = name, LockedType{Kind: t.Kind}

		locked := LockedType{Kind: t.Kind, Len: t.Len, Key: describe(t.Key), Elem: describe(t.Elem)}
		if t.Opaque() {
			locked.Go = shortName(t.Go)
		}
		for _, m := range t.Members {
			if m.Marker {
				locked.Members = append(locked.Members, LockedMember{m.Name, string(Bool), true})
			} else {
				optional := m.Field().Optional || len(m.Embedding()) > 0
				locked.Members = append(locked.Members, LockedMember{m.Name, describe(m.Field().Type), optional})
			}
		}
		for _, v := range t.Variants {
			locked.Members = append(locked.Members, LockedMember{Name: v.Name, Type: describe(v.Type)})
		}
		lock.Types[name] = locked
		return name
	}
	lock.Root = describe(t)
	return lock
}

func (t *Type) scalarName() string {
	if t.Bits == 0 {
		return string(t.Kind)
	}
	return string(t.Kind) + strconv.Itoa(t.Bits)
}

func shortName(t types.Type) string {
	return types.TypeString(Namesake(t), (*types.Package).Name)
}

// Hash returns text that changes whenever the encoding of t could.
func (t *Type) Hash() string {
	// A field may be left out for more than one reason, and the lock does not say which.
	var omissions []string
	for _, s := range t.Reachable() {
		for _, m := range s.Members {
			omissions = append(omissions, fmt.Sprint(m.Field().Optional, len(m.Embedding())))
		}
	}
	data, _ := json.Marshal([]any{codec.Format, t.Lock(), omissions})
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:8])
}

// Strands reports each way in which data saved with the locked shape would
// not load as t. Findings with no better place are put at pos.
func (t *Type) Strands(locked Lock, pos token.Position) diag.List {
	c := comparison{lock: locked, seen: map[pairing]bool{}}
	c.compare(locked.Root, t, Part{Type: t}.Name(), pos)
	return c.found
}

type comparison struct {
	lock  Lock
	seen  map[pairing]bool
	found diag.List
}

type pairing struct {
	was string
	now *Type
	pos token.Position
}

const migrate = "raise version= and write a //takeln:migrate function"

func (c *comparison) compare(name string, now *Type, path string, pos token.Position) {
	was, composite := c.lock.Types[name]
	at := pairing{name, now, pos}
	if was.Kind == Struct && now.Kind == Struct {
		at.pos = token.Position{}
	}
	if c.seen[at] {
		return
	}
	c.seen[at] = true
	switch {
	case now.Kind == Pointer && was.Kind != Pointer:
		c.compare(name, now.Elem, path, pos)
	case !composite && now.loads(name), now.Opaque() && was.Go == shortName(now.Go) && was.Kind == now.Kind:
	case was.Kind == Struct && now.Kind == Struct:
		c.compareMembers(was, now, path, pos)
	case was.Kind == Union && now.Kind == Union:
		for _, old := range was.Members {
			if i := slices.IndexFunc(now.Variants, func(v *Variant) bool { return slices.Contains(v.Names(), old.Name) }); i >= 0 {
				c.compare(old.Type, now.Variants[i].Type, path+".("+old.Name+")", pos)
			} else {
				c.found.Add(pos, fmt.Sprintf("saved threads may hold the type %s in %s, which its oneof no longer lists", old.Name, path), "list it again, or "+migrate)
			}
		}
	case now.Elem != nil && (was.Kind == now.Kind && was.Len == now.Len || was.Kind == Array && now.Kind == Slice):
		if now.Key != nil {
			c.compare(was.Key, now.Key, "the keys of "+path, pos)
		}
		if now.is(Slice, Array, Map) {
			path += "[]"
		}
		c.compare(was.Elem, now.Elem, path, pos)
	default:
		is := shortName(now.Go)
		if now.Kind == Quoted || now.Opaque() || was.Go != "" {
			is += " (" + string(now.Kind) + ")"
		}
		c.found.Add(pos, fmt.Sprintf("saved threads hold %s as %s, which may not load as %s", path, name, is), "change it back, or "+migrate)
	}
}

// loads reports whether t holds each value of the named scalar type.
func (t *Type) loads(name string) bool {
	for _, b := range basics {
		if was := (&Type{Kind: b.kind, Bits: b.bits}); was.scalarName() == name && was.Bits > 0 {
			return was.Kind == t.Kind && was.Bits <= t.Bits ||
				was.Kind == Uint && t.Kind == Int && was.Bits < t.Bits ||
				was.is(Int, Uint) && t.Kind == Float && 2*was.Bits <= t.Bits
		}
	}
	return name == t.scalarName() && len(t.children()) == 0
}

func (c *comparison) compareMembers(was LockedType, now *Type, path string, pos token.Position) {
	landed := map[*Member]string{}
	for _, old := range was.Members {
		former := func(name string) bool { return codec.Fold(name) == codec.Fold(old.Name) }
		i := slices.IndexFunc(now.Members, func(m *Member) bool { return m.Name == old.Name })
		if i < 0 {
			i = slices.IndexFunc(now.Members, func(m *Member) bool { return slices.ContainsFunc(m.Was, former) })
		}
		if i < 0 {
			if isMarker := strings.HasPrefix(old.Name, codec.Reserved); !isMarker && !slices.ContainsFunc(now.Dropped, former) {
				c.found.Add(pos, fmt.Sprintf("saved threads hold %s.%s, which no field loads now", path, old.Name),
					fmt.Sprintf("put //takeln:was %s on the field that replaces it, or //takeln:dropped %[1]s on %s to let its data go",
						old.Name, Part{Type: now}.Name()))
			}
			continue
		}
		m := now.Members[i]
		if other, taken := landed[m]; taken {
			c.found.Add(m.Field().pos, fmt.Sprintf("saved threads hold both %s.%s and %s, which would load into one field", path, other, old.Name),
				"mark one as dropped, or "+migrate)
		} else if !m.Marker {
			c.compare(old.Type, m.Field().Type, path+"."+m.Field().Name(), m.Field().pos)
		}
		landed[m] = old.Name
	}
}
