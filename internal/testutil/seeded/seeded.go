// Package seeded, once imported, makes property tests draw the same cases in each
// run. RAPID_SEED=0 draws new ones.
package seeded

import (
	"cmp"
	"flag"
	"os"

	_ "pgregory.net/rapid" // defines the flag
)

func init() {
	if err := flag.Set("rapid.seed", cmp.Or(os.Getenv("RAPID_SEED"), "1")); err != nil {
		panic(err)
	}
}
