package gen

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/takeln/takeln/gen/internal/diag"
	"github.com/takeln/takeln/gen/internal/diagram"
	"github.com/takeln/takeln/gen/internal/model"
)

// Draw writes one diagram of the packages' graphs, in the format "mermaid" or "dot".
// Unless only is empty, it draws just the graphs with that type or name.
func Draw(ctx context.Context, cfg Config, w io.Writer, format, only string) error {
	language, err := diagram.FormatNamed(format)
	if err != nil {
		return err
	}
	var graphs []*model.Graph
	var others []string
	err = eachPackage(ctx, cfg, func(p *model.Package) error {
		for _, g := range p.Graphs {
			if only == "" || only == g.Name || only == g.Type.Name() {
				graphs = append(graphs, g)
			} else {
				others = append(others, g.Type.Name())
			}
		}
		return nil
	})
	switch {
	case err != nil:
		return err
	case len(graphs) > 0:
		return language.Write(w, graphs)
	case len(others) > 0:
		return fmt.Errorf("there is no graph %q; use %s", only, diag.Either(others))
	}
	return errors.New("no struct is marked //takeln:graph; name a package that has one, or start with takelngen init")
}
