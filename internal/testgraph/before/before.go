// Package before is the first release of a graph. Packages after and migrated are later ones.
package before

//go:generate go tool takelngen

import "context"

// Order is the state.
type Order struct {
	Buyer   string
	Dollars int
	Coupon  string
	Packed  bool
}

// Shop prices and packs an order side by side.
//
//takeln:graph state=Order start=Price,Pack name=shop
type Shop struct {
	Visit func(ctx context.Context) error
}

// Price sets the price.
//
//takeln:node next=END
func (p *Shop) Price(ctx context.Context, o *Order) error {
	o.Dollars = 12
	return p.Visit(ctx)
}

// Pack packs the order.
//
//takeln:node next=END
func (p *Shop) Pack(ctx context.Context, o *Order) error {
	o.Packed = true
	return p.Visit(ctx)
}
