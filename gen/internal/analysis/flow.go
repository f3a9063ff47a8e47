package analysis

import (
	"go/ast"
	"go/token"
	"go/types"
	"slices"

	"golang.org/x/tools/go/cfg"

	"github.com/takeln/takeln/gen/internal/directive"
)

// A flow is the control flow of one function, or function literal.
type flow struct {
	*Package
	body      *ast.BlockStmt
	signature *ast.FuncType
	blocks    []*cfg.Block
	preds     map[*cfg.Block][]*cfg.Block
	// hopeful caches canSucceed.
	hopeful map[*cfg.Block]bool
	// guards holds the statements whose bodies run on a condition that may exclude another node's.
	guards map[ast.Stmt]bool
}

func (p *Package) flowOf(signature *ast.FuncType, body *ast.BlockStmt) *flow {
	if f := p.flows[body]; f != nil {
		return f
	}
	f := &flow{Package: p, body: body, signature: signature, preds: map[*cfg.Block][]*cfg.Block{}, hopeful: map[*cfg.Block]bool{}}
	p.flows[body] = f
	mayReturn := func(call *ast.CallExpr) bool { return p.calleeName(call) != "panic" }
	f.blocks = slices.DeleteFunc(cfg.New(body, mayReturn).Blocks, func(b *cfg.Block) bool { return !b.Live })
	for _, b := range f.blocks {
		for _, next := range b.Succs {
			f.preds[next] = append(f.preds[next], b)
		}
	}
	f.findGuards()
	return f
}

// blockAt returns the block that holds pos, or nil if that code cannot be reached.
func (f *flow) blockAt(pos token.Pos) *cfg.Block {
	for _, b := range f.blocks {
		if slices.ContainsFunc(b.Nodes, func(n ast.Node) bool { return holds(n, pos) }) {
			return b
		}
	}
	return nil
}

func holds(n ast.Node, pos token.Pos) bool { return n.Pos() <= pos && pos < n.End() }

// unavoidable reports whether the function can pass through one of the blocks
// however its guards turn out, short of failing.
func (f *flow) unavoidable(blocks []*cfg.Block) bool {
	// A guard is an exit if one of its arms can succeed without coming to the blocks. Each exit may make more.
	exits := map[*cfg.Block]bool{}
	for {
		leads := map[*cfg.Block]bool{}
		for queue := slices.Clone(blocks); len(queue) > 0; queue = queue[1:] {
			if b := queue[0]; !leads[b] && !exits[b] {
				leads[b], queue = true, append(queue, f.preds[b]...)
			}
		}
		known := len(exits)
		for b := range leads {
			guarded := len(b.Succs) == 2 && f.guards[b.Succs[0].Stmt] && !slices.Contains(blocks, b)
			if guarded && slices.ContainsFunc(b.Succs, func(arm *cfg.Block) bool { return !leads[arm] && f.canSucceed(arm) }) {
				exits[b] = true
			}
		}
		if len(exits) == known {
			return leads[f.blocks[0]]
		}
	}
}

func (f *flow) findGuards() {
	f.guards = map[ast.Stmt]bool{}
	ast.Inspect(f.body, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.IfStmt:
			f.guards[n] = f.mayExclude(n.Cond)
		case *ast.ForStmt:
			f.guards[n] = f.mayExclude(n.Cond)
		case *ast.RangeStmt:
			// A loop over what the node has fetched is no guard, but one over a list that it was given is.
			v, _ := f.rootVar(n.X)
			f.guards[n] = v != nil && v.Kind() != types.LocalVar
		case *ast.SwitchStmt:
			for _, clause := range n.Body.List {
				f.guards[clause] = f.mayExclude(n.Tag) || slices.ContainsFunc(clause.(*ast.CaseClause).List, func(e ast.Expr) bool { return f.mayExclude(e) })
			}
		case *ast.TypeSwitchStmt:
			for _, clause := range n.Body.List {
				f.guards[clause] = f.mayExclude(n.Assign)
			}
		}
		return true
	})
}

// mayExclude reports whether a condition rests on what two nodes can both see or
// choose, so that it may never hold along with the other's: the state, an argument
// or a setting. Whether some call has failed is each node's own luck.
func (f *flow) mayExclude(condition ast.Node) bool {
	seen := map[*types.Var]bool{}
	var rests func(n ast.Node, settings bool) bool
	rests = func(n ast.Node, settings bool) bool {
		return contains(n, func(n ast.Node) (found, descend bool) {
			switch n := n.(type) {
			case *ast.CallExpr:
				if IsError(f.Info.TypeOf(n)) {
					return false, false
				}
				if settings && slices.ContainsFunc(n.Args, func(arg ast.Expr) bool { return IsContext(f.Info.TypeOf(arg)) }) {
					// The graph's field is then a service, not a setting.
					return rests(n, false), false
				}
			case *ast.Ident:
				v, ok := f.Info.Uses[n].(*types.Var)
				switch {
				case !ok || v.IsField() || IsContext(v.Type()):
				case IsError(v.Type()):
					// A deferred function may be asking whether its node has failed.
					return v.Kind() == types.ResultVar && v.Pos() < f.signature.Pos(), false
				case v.Kind() == types.PackageVar || v.Kind() == types.RecvVar && f.marked(typeName(v.Type()), directive.Graph):
					return settings, false
				case v.Kind() == types.ParamVar || v.Kind() == types.RecvVar:
					return true, false
				case !seen[v]:
					seen[v] = true
					return slices.ContainsFunc(f.sourcesOf(v), func(source ast.Node) bool { return rests(source, settings) }), false
				}
			}
			return false, true
		})
	}
	return rests(condition, true)
}

// sourcesOf returns what is stored in v, and the conditions that choose among those values.
func (f *flow) sourcesOf(v *types.Var) []ast.Node {
	var sources []ast.Node
	for _, value := range f.stores[v] {
		sources = append(sources, value)
		for n := range ast.Preorder(f.body) {
			if n.Pos() < v.Pos() || !holds(n, value.Pos()) {
				continue
			}
			switch n := n.(type) {
			case *ast.IfStmt:
				sources = append(sources, n.Cond)
			case *ast.SwitchStmt:
				sources = append(sources, n.Tag)
			case *ast.CaseClause:
				for _, e := range n.List {
					sources = append(sources, e)
				}
			}
		}
	}
	return sources
}

// contains reports whether match finds anything in root, which may be nil.
func contains(root ast.Node, match func(ast.Node) (found, descend bool)) bool {
	found := false
	if root != nil {
		ast.Inspect(root, func(n ast.Node) (descend bool) {
			if !found {
				found, descend = match(n)
			}
			return descend
		})
	}
	return found
}
