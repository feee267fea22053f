package upstream

import "context"

// SignInRule is the Rule of a failure that only a person's sign-in can mend.
const SignInRule = "mcp: sign-in"

// SignedIn returns a channel that closes if a wanted sign-in arrives before ctx
// ends. t may be nil.
func (t *Transport) SignedIn(context.Context) <-chan struct{} { return nil }
