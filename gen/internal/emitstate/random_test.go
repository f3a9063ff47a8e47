package emitstate_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// The names that are not Go's own are declared in testdata/states/parts.go.
var (
	leaves = strings.Fields(`bool string string int int8 int16 int32 int64 uint uint8 uint16 uint32 uint64 uintptr
		float32 float64 complex64 complex128 []byte any time.Time time.Duration json.RawMessage json.Number
		Word Score Stamp Blob Anything Figure Level Set Tree Chain netip.Addr *big.Int other.Public struct{}`)
	keys = strings.Fields(`string string string Word int uint8 bool float64 Level Point [2]int8 netip.Addr time.Time`)
	tags = []string{"", "", "", ",omitempty", ",omitzero", ",string", ",omitempty,string"}
)

// randomTypes returns a file of random structs, which are both states and inputs.
func randomTypes(seed uint64) []byte {
	random := rand.New(rand.NewPCG(seed, 0))
	pick := func(list []string) string { return list[random.IntN(len(list))] }
	name := func(i int) string { return fmt.Sprintf("Random%dState", i) }

	// typ returns a type for a field of struct i. Behind a reference, it may be that struct.
	var typ func(i, depth int, indirect bool) string
	typ = func(i, depth int, indirect bool) string {
		switch n := random.IntN(11 + 5*depth); {
		case n < 2:
			return "*" + typ(i, depth+1, true)
		case n < 4:
			return "[]" + typ(i, depth+1, true)
		case n == 4:
			return "map[" + pick(keys) + "]" + typ(i, depth+1, true)
		case n == 5:
			return fmt.Sprintf("[%d]%s", random.IntN(3), typ(i, depth+1, indirect))
		case n == 6:
			return "Box[" + typ(i, depth+1, false) + "]"
		case n == 7:
			return "struct{ A " + typ(i, depth+1, indirect) + "; b " + typ(i, depth+1, indirect) + " }"
		case n == 8 && indirect:
			return name(random.IntN(i + 1))
		}
		return pick(leaves)
	}

	var src strings.Builder
	fmt.Fprintf(&src, `package states

import (
	"encoding/json"
	"math/big"
	"net/netip"
	"time"

	"example.com/states/other"
)

const seed = %d

var _ = []any{json.Valid, big.NewInt, netip.AddrFrom4, time.Now, other.Public{}}
`, seed)
	for i := range 24 {
		fmt.Fprintf(&src, "\n//takeln:input\ntype %s struct {\n", name(i))
		for _, embedded := range []string{"Base", "*Extra", "*Sparse", "other.Public"} {
			if random.IntN(6) == 0 {
				fmt.Fprintln(&src, embedded)
			}
		}
		for j := range 1 + random.IntN(6) {
			field, saved := pick([]string{"F", "F", "f"}), pick([]string{"", "", fmt.Sprintf("a/~é %d", j), fmt.Sprintf("a_rather_long_name_%d", j)})
			tag := fmt.Sprintf("`json:%q`", saved+pick(tags))
			if field == "f" {
				tag = "" // go vet objects to a json tag here
			}
			fmt.Fprintf(&src, "%s%d %s %s\n", field, j, typ(i, 0, false), tag)
		}
		fmt.Fprintln(&src, "}")
	}
	return []byte(src.String())
}
