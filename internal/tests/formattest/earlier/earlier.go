// Package earlier is an earlier release of the graph whose threads are in the fixtures.
package earlier

//go:generate go tool takelngen

import "context"

// Order has fewer fields than it will have.
type Order struct {
	Customer string `takeln:"index"`
	Items    []string
}

// Shop has one node, which is later renamed.
//
//takeln:graph state=Order start=Receive name=shop
type Shop struct{}

// Receive does nothing.
//
//takeln:node next=END
func (*Shop) Receive(context.Context, *Order) error { return nil }
