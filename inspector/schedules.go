package inspector

import "context"

func (v *visit) schedules(ctx context.Context) error {
	p, err := v.livePage(ctx, "Schedules", "schedules")
	if err != nil {
		return err
	}
	found, err := v.store.Schedules(ctx)
	if err != nil {
		return err
	}
	v.render("schedules", p, found)
	return nil
}
