package inspector

import "context"

func (v *visit) gates(ctx context.Context) error {
	p, err := v.livePage(ctx, "Gates", "gates")
	if err != nil {
		return err
	}
	found, err := v.store.Gates(ctx)
	if err != nil {
		return err
	}
	v.render("gates", p, found)
	return nil
}
