package inspector

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"html/template"
	"maps"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/takeln/takeln/internal/report"
)

//go:embed templates assets
var files embed.FS

// assetTypes is spelt out because Windows lets other programs change what package mime says.
var assetTypes = map[string]string{
	"inspector.css": "text/css; charset=utf-8",
	"inspector.js":  "text/javascript; charset=utf-8",
	"icon.svg":      "image/svg+xml",
}

// assetVersion is part of each asset's URL, so that browsers may keep it for good.
var assetVersion = sync.OnceValue(func() string {
	sum := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(assetTypes)) {
		content, _ := files.ReadFile("assets/" + name) // it is embedded
		sum.Write(content)
	}
	return hex.EncodeToString(sum.Sum(nil)[:6])
})

func (v *visit) asset() error {
	name := v.query.Get("asset")
	content, err := files.ReadFile("assets/" + name)
	if err != nil {
		return errNoPage
	}
	v.w.Header().Set("Cache-Control", "private, max-age=31536000, immutable")
	v.send(http.StatusOK, assetTypes[name], content)
	return nil
}

func (v *visit) send(status int, contentType string, body []byte) {
	v.w.Header().Set("Content-Type", contentType)
	v.w.WriteHeader(status)
	_, _ = v.w.Write(body) // nobody is left to tell
}

// A page is what every template is given.
type page struct {
	Title string
	// Section is the tab that the page belongs under.
	Section string
	// Live makes the page follow the store. Revision, if set, spares rendering it while nothing changes.
	Live     bool
	Revision string
	// Asking is how many questions are open, as text.
	Asking string
	Actor  string
	// Main is the page's own content, as the template that is named for it made it.
	Main template.HTML

	status int
}

var templates = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("").Funcs(template.FuncMap{
		"link":   link,
		"asset":  func(name string) string { return link("asset", name, "v", assetVersion()) },
		"amount": report.Amount,
		"clip":   clip,
		"count":  report.Count,
		"join":   func(names []string) string { return strings.Join(names, ", ") },
		"iso":    func(t time.Time) string { return t.UTC().Format("2006-01-02T15:04:05.000Z") },
		"utc":    func(t time.Time) string { return t.UTC().Format(time.DateTime) + " UTC" },
	}).ParseFS(files, "templates/*.html"))
})

// unseen matches control codes and the marks that reorder text, which could make a question read as another.
var unseen = regexp.MustCompile(`[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x{9f}\x{202a}-\x{202e}\x{2066}-\x{2069}]`)

// clip shortens stored text, and spells out what could not be seen in it.
func clip(limit int, text string) string {
	return unseen.ReplaceAllStringFunc(report.Clip(text, limit), func(mark string) string {
		return strings.Trim(strconv.Quote(mark), `"`)
	})
}

func (v *visit) render(name string, p page, content any) {
	var main, whole bytes.Buffer
	err := templates().ExecuteTemplate(&main, name, content)
	if err == nil {
		p.Actor, p.Main = v.actor, template.HTML(main.String())
		err = templates().ExecuteTemplate(&whole, "page", p)
	}
	if err != nil {
		http.Error(v.w, err.Error(), http.StatusInternalServerError)
		return
	}
	v.send(cmp.Or(p.status, http.StatusOK), "text/html; charset=utf-8", whole.Bytes())
}

// link returns a URL, relative to any page, from pairs of a name and a value. It leaves out empty values.
func link(pairs ...string) string { return relink(nil, pairs...) }

// relink is like link, but starts from a query.
func relink(from url.Values, pairs ...string) string {
	query := url.Values{}
	maps.Copy(query, from)
	for pair := range slices.Chunk(pairs, 2) {
		query.Set(pair[0], pair[1])
	}
	maps.DeleteFunc(query, func(_ string, values []string) bool { return strings.Join(values, "") == "" })
	return "?" + query.Encode()
}
