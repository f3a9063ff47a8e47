// Package migrated is a release of the graph in package before that needs a migration.
package migrated

//go:generate go tool takelngen

import (
	"context"
	"errors"

	"github.com/takeln/takeln/internal/tests/graphs/testgraph/before"
)

// Order counts in cents.
type Order struct {
	Buyer  string
	Cents  int
	Packed bool
}

//takeln:migrate from=1
func toCents(old before.Order) (Order, error) {
	if old.Dollars < 0 {
		return Order{}, errors.New("the price is negative")
	}
	return Order{Buyer: old.Buyer, Cents: 100 * old.Dollars, Packed: old.Packed}, nil
}

// Shop is at version 2.
//
//takeln:graph state=Order start=Price,Pack name=shop version=2
type Shop struct {
	Visit func(ctx context.Context) error
}

// Price is not meant to run again.
//
//takeln:node next=END
func (p *Shop) Price(ctx context.Context, o *Order) error {
	o.Cents = 1
	return p.Visit(ctx)
}

// Pack packs the order.
//
//takeln:node next=END
func (p *Shop) Pack(ctx context.Context, o *Order) error {
	o.Packed = true
	return p.Visit(ctx)
}

// Basket counts in cents.
type Basket struct {
	Goods []string
	Cents []int
}

//takeln:migrate from=1
func basketToCents(old before.Basket) (Basket, error) {
	b := Basket{Goods: old.Goods}
	for i, dollars := range old.Bill.Dollars {
		if old.Goods[i] == "" {
			return b, errors.New("a good has no name")
		}
		b.Cents = append(b.Cents, 100*dollars)
	}
	return b, nil
}

// Till is at version 2.
//
//takeln:graph state=Basket start=Price name=till version=2
type Till struct {
	Visit func(ctx context.Context, good string) error
}

// Price asks a dollar a letter.
//
//takeln:node each=Goods into=Cents next=END
func (t *Till) Price(ctx context.Context, _ *Basket, good string) (int, error) {
	return 100 * len(good), t.Visit(ctx, good)
}
