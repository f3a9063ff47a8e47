package doctest

import (
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const root = "../../.."

var checkout = os.DirFS(root)

func read(t *testing.T, name string) string {
	t.Helper()
	data, err := fs.ReadFile(checkout, name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func pages(t *testing.T) []string {
	var found []string
	for _, pattern := range []string{"*.md", "docs/*.md", "*/README.md", "examples/*/README.md"} {
		matches, err := fs.Glob(checkout, pattern)
		if err != nil {
			t.Fatal(err)
		}
		found = append(found, matches...)
	}
	if !slices.Contains(found, "README.md") {
		t.Fatal("there is no README")
	}
	return found
}

var goBlock = regexp.MustCompile("(?s)(?:<!-- from (\\S+) -->\\s*)?```go\n(.*?)```")

// squeeze makes text independent of indentation, alignment and blank lines.
func squeeze(text string) string {
	var b strings.Builder
	for line := range strings.Lines(text) {
		if words := strings.Fields(line); len(words) > 0 {
			b.WriteString("\n" + strings.Join(words, " "))
		}
	}
	return b.String() + "\n"
}

func TestGoBlocksAreCompiled(t *testing.T) {
	for _, page := range pages(t) {
		for _, block := range goBlock.FindAllStringSubmatch(read(t, page), -1) {
			file, code := block[1], block[2]
			if file == "" {
				t.Errorf("%s: this block does not say <!-- from FILE -->:\n%s", page, code)
				continue
			}
			rest := squeeze(read(t, file))
			for part := range strings.SplitSeq(squeeze(code), "\n// ...") {
				part = strings.TrimSuffix(part, "\n")
				at := strings.Index(rest, part+"\n")
				if at < 0 {
					t.Errorf("%s: %s does not have:%s", page, file, part)
					break
				}
				rest = rest[at+len(part):]
			}
		}
	}
}

var (
	fenced  = regexp.MustCompile("(?s)```.*?```|`[^`\n]*`")
	link    = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notWord = regexp.MustCompile(`[^\w -]`)
)

func TestLinksLeadSomewhere(t *testing.T) {
	for _, page := range pages(t) {
		for _, found := range link.FindAllStringSubmatch(fenced.ReplaceAllString(read(t, page), ""), -1) {
			target, anchor := page, found[2]
			if found[1] != "" {
				target = path.Join(path.Dir(page), found[1])
			}
			if _, err := fs.Stat(checkout, target); err != nil {
				t.Errorf("%s: %v", page, err)
			} else if anchor != "" && !slices.Contains(anchors(read(t, target)), anchor) {
				t.Errorf("%s: %s has no heading #%s", page, target, anchor)
			}
		}
	}
}

func anchors(page string) []string {
	var found []string
	for _, h := range heading.FindAllStringSubmatch(page, -1) {
		found = append(found, strings.ReplaceAll(notWord.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-"))
	}
	return found
}

func TestReadmeListsEveryPage(t *testing.T) {
	readme := read(t, "README.md")
	for _, page := range pages(t) {
		if strings.HasPrefix(page, "docs/") && !strings.Contains(readme, "("+page+")") {
			t.Errorf("the README does not link to %s", page)
		}
	}
}
