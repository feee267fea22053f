package breaker

// maxBlamed bounds the traits that one circuit remembers.
const maxBlamed = 4096

// Traits gives hashes of what a call is like, such as its client, tool, session
// and arguments. They are asked for only when a call fails or waits.
type Traits interface{ Traits() []uint64 }

// blame counts the failed calls that had each trait. It only decides who probes first.
type blame map[uint64]int

func (b *blame) add(traits []uint64) {
	if *b == nil {
		*b = blame{}
	}
	if len(*b) >= maxBlamed {
		for trait, count := range *b {
			if (*b)[trait] = count / 2; count < 2 {
				delete(*b, trait)
			}
		}
	}
	for _, trait := range traits {
		(*b)[trait]++
	}
}

func (b blame) of(traits []uint64) (sum int) {
	for _, trait := range traits {
		sum += b[trait]
	}
	return sum
}
