// Package after is a later release of the graph in package before.
package after

//go:generate go tool takelngen

import "context"

// Order has a field renamed, one dropped and one added.
//
//takeln:dropped Coupon
type Order struct {
	Customer string //takeln:was Buyer
	Dollars  int
	Packed   bool
	Parcel   struct{ Label string }
}

// Shop has a node renamed.
//
//takeln:graph state=Order start=Price,Wrap name=shop
type Shop struct {
	Visit func(ctx context.Context) error
}

// Price is not meant to run again.
//
//takeln:node next=END
func (p *Shop) Price(ctx context.Context, o *Order) error {
	o.Dollars = 99
	return p.Visit(ctx)
}

// Wrap packs and labels the order.
//
//takeln:node next=END
//takeln:was Pack
func (p *Shop) Wrap(ctx context.Context, o *Order) error {
	o.Packed, o.Parcel.Label = true, o.Customer
	return p.Visit(ctx)
}
