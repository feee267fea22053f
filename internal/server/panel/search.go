package panel

import (
	"context"
	"maps"
	"slices"
	"strings"

	"toolproxy/internal/repair"
	"toolproxy/internal/telemetry"
	"toolproxy/internal/tool"
)

const (
	// A group shows so many of its failed calls, and so many others.
	maxFoundCalls = 50
	maxGroups     = 20
	// maxClientsSearched bounds the reads of the store that one search makes.
	maxClientsSearched = 50
)

// found is what the search box's text names exactly.
type found struct {
	Groups     []callGroup    `json:"groups"`
	MoreGroups int            `json:"more_groups"`
	Sessions   []foundSession `json:"sessions"`
}

// callGroup is one caller's calls whose session or user is the text. Calls that
// match in another way, such as by their tool, make one group with no caller.
type callGroup struct {
	Caller *caller     `json:"caller,omitzero"`
	Total  int         `json:"total"`
	Failed int         `json:"failed"`
	Calls  []foundCall `json:"calls"`
}

type foundCall struct {
	*telemetry.CallRecord
	Mistake string `json:"mistake,omitzero"`
}

type foundSession struct {
	caller
	repair.Description
}

type caller struct {
	Client string `json:"client"`
	User   string `json:"user,omitzero"`
}

// callerOf undoes tool.Client.Owner.
func callerOf(owner string) caller {
	client, user, _ := strings.Cut(owner, "\x00")
	return caller{client, user}
}

func (p *Panel) search(ctx context.Context, text string) *found {
	if text == "" {
		return nil
	}
	var others []*telemetry.CallRecord
	var owners []string // the one who called last comes first
	byOwner := map[string][]*telemetry.CallRecord{}
	for _, call := range p.Telemetry.FindCalls(func(call *telemetry.CallRecord) bool { return isNamedBy(text, call) }) {
		if call.Session != text && call.User != text {
			others = append(others, call)
			continue
		}
		if byOwner[call.Owner] == nil {
			owners = append(owners, call.Owner)
		}
		byOwner[call.Owner] = append(byOwner[call.Owner], call)
	}
	f := &found{MoreGroups: max(0, len(owners)-maxGroups)}
	owners = slices.Sorted(slices.Values(owners[:len(owners)-f.MoreGroups]))
	shownAs := map[string]caller{} // an owner may hold a credential, which its calls' records mask
	for _, owner := range owners {
		calls := byOwner[owner]
		shownAs[owner] = caller{calls[0].Client, calls[0].User}
		f.Groups = append(f.Groups, group(new(shownAs[owner]), calls))
	}
	if len(others) > 0 {
		f.Groups = append(f.Groups, group(nil, others))
	}
	f.Sessions = p.findSessions(ctx, text, shownAs)
	return f
}

func isNamedBy(text string, call *telemetry.CallRecord) bool {
	return slices.Contains([]string{call.ID, call.Session, call.User, call.Client, call.Tool}, text) ||
		slices.ContainsFunc(call.History, func(a telemetry.AttemptRecord) bool { return a.Upstream == text })
}

// group puts the failures first. Of too many, it keeps the newest and the oldest, which show how a fault began.
func group(by *caller, newestFirst []*telemetry.CallRecord) callGroup {
	var failed, others []foundCall
	for _, call := range newestFirst {
		if call.Status == tool.Error {
			failed = append(failed, foundCall{call, call.Mistake})
		} else if len(others) < maxFoundCalls {
			others = append(others, foundCall{CallRecord: call})
		}
	}
	g := callGroup{Caller: by, Total: len(newestFirst), Failed: len(failed)}
	if len(failed) > maxFoundCalls {
		failed = slices.Delete(failed, maxFoundCalls/2, len(failed)-maxFoundCalls/2)
	}
	g.Calls = slices.Concat(failed, others)
	return g
}

// findSessions asks the store, which outlasts a restart and holds other replicas' sessions.
func (p *Panel) findSessions(ctx context.Context, session string, owners map[string]caller) (sessions []foundSession) {
	owners[""] = caller{} // the anonymous client
	configured := p.Proxy.Config().Clients
	for _, client := range configured[:min(len(configured), maxClientsSearched)] {
		owners[client.Name] = caller{Client: client.Name}
	}
	for _, owner := range slices.Sorted(maps.Keys(owners)) {
		if ctx.Err() != nil {
			break
		}
		if d, _ := p.Proxy.Sessions().Describe(ctx, repair.SessionID{Client: owner, Session: session}); len(d.Calls) > 0 {
			sessions = append(sessions, foundSession{owners[owner], d})
		}
	}
	return sessions
}
