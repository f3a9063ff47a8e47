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

// Basket is priced item by item.
type Basket struct {
	Goods []string
	Bill  struct {
		Dollars []int `json:"usd"`
	}
}

// Till prices a basket.
//
//takeln:graph state=Basket start=Price name=till
type Till struct {
	Visit func(ctx context.Context, good string) error
}

// Price asks a dollar a letter.
//
//takeln:node each=Goods into=Bill.Dollars limit=1 next=END
func (t *Till) Price(ctx context.Context, _ *Basket, good string) (int, error) {
	return len(good), t.Visit(ctx, good)
}
