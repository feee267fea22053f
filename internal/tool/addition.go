package tool

import "strings"

// Addition is all that the proxy has to add to a tool's own error, for a route
// that passes that error on as it came. It is empty for most first failures.
func (o *Outcome) Addition() string {
	var count string
	switch {
	case o.Repair == nil:
	case o.Repair.State == RepairAborted:
		count = "Do not repeat this call. Ask the user how to go on."
	case o.Repair.Note != "":
		count = "[" + o.Repair.Note + "]"
	}
	return strings.TrimSpace(count + " " + o.Notice)
}
