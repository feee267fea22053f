package mcpclient

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"go.uber.org/zap"

	"toolproxy/internal/jsontree"
	"toolproxy/internal/mcpwire"
	"toolproxy/internal/tool"
)

const (
	maxPages   = 1000
	maxEntries = 10000
	// pagesTimeouts is how many requests' time a whole list may take.
	pagesTimeouts = 8
)

// List is a server's tools, under its own names. It never changes.
type List struct {
	Tools []tool.Tool
	// Digest is the same for two lists with the same entries.
	Digest [sha256.Size]byte

	needsTask map[string]bool
	headers   map[string]headerArguments
}

// List returns the tools that any caller may see: those of a connection that
// nobody had used. It is nil until there is one, and if the server acts for users.
func (p *Pool) List() *List { return p.list.Load() }

// ListFor returns the tools of a caller's own connection, or else List. It is
// current unless Connect could find a better one.
func (p *Pool) ListFor(caller *tool.Client, session string) (list *List, current bool) {
	if c := p.own(caller, session); c != nil && c.list.Load() != nil {
		values, _ := p.callerValues(caller)
		return c.list.Load(), c.listedWith.Load().values == values
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.List(), p.List() != nil && !p.outdated
}

// Connect waits until a caller's connection has listed its tools, or says why it cannot.
func (p *Pool) Connect(ctx context.Context, caller *tool.Client, conversation string) *tool.Failure {
	return p.For(caller, conversation, "").withSession(ctx, func(s *session) {
		if c := s.client; c.listedWith.Load() != c.credentials.Load() {
			_ = c.learnTools(ctx, s) // a new token may show other tools; if it shows none, the user's last list stands
		}
	})
}

// own returns a caller's connection, or nil. A request that lacks its credentials has none.
func (p *Pool) own(caller *tool.Client, session string) *Client {
	if _, complete := p.callerValues(caller); !complete {
		return nil
	}
	return p.find(p.scopeOf(caller, session))
}

// learnTools lists the server's tools, and passes them on if they have changed.
func (c *Client) learnTools(ctx context.Context, s *session) *failed {
	ctx, cancel := context.WithTimeout(ctx, pagesTimeouts*c.timing.request)
	defer cancel()
	with := c.credentials.Load()
	entries, warnings, f := s.listAll(ctx, mcpwire.Tools)
	if f != nil && (f.code() != jsonrpc.CodeMethodNotFound || s.handshake.Capabilities.Has("tools")) {
		return f
	}
	c.listedWith.Store(with)
	digest := sha256.Sum256(mcpwire.Encode(entries))
	if old := c.list.Load(); old != nil && old.Digest == digest {
		return nil
	}
	list := c.pool.knownList(digest)
	if list == nil {
		list = &List{Digest: digest, needsTask: map[string]bool{}, headers: map[string]headerArguments{}}
		// Each entry is read apart, so that a bad one costs only itself.
		for i, entry := range entries {
			if err := list.add(s, entry); err != nil {
				warnings = append(warnings, fmt.Sprintf("tool %d (%.64q) is left out: %v", i+1, mcpwire.Parse(entry).Text("name"), err))
			}
		}
		for _, warning := range warnings {
			c.logWords(zap.WarnLevel, "MCP tool list has a fault", []byte(warning))
		}
	}
	c.pool.take(c, list)
	return nil
}

// knownList lets the connections that list the same tools share one copy.
func (p *Pool) knownList(digest [sha256.Size]byte) *List {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.clients {
		if list := c.list.Load(); list != nil && list.Digest == digest {
			return list
		}
	}
	return nil
}

// showsCommonView reports whether anyone may see what the server says of itself on
// this connection. They may not if one caller's credentials or calls could have shaped it.
func (c *Client) showsCommonView(scope string) bool {
	return !c.config.ActsForUsers() && (scope == everyone || !c.used.Load())
}

// take makes a list a connection's own, and everyone's too if it may be.
func (p *Pool) take(c *Client, list *List) {
	p.mu.Lock()
	old, common := c.list.Swap(list), p.List()
	isCommon := c.showsCommonView(c.scope)
	differs := common == nil || common.Digest != list.Digest
	if isCommon {
		p.list.Store(list)
	}
	p.outdated = !isCommon && (p.outdated || differs)
	p.mu.Unlock()
	switch {
	case isCommon && differs:
		p.onList()
	case differs || old != nil:
		c.announce(tool.Message{Method: mcpwire.Tools.Changed()})
	}
}

func (l *List) add(s *session, entry jsontext.Value) error {
	fields := mcpwire.Parse(entry)
	name, schema := fields.Text("name"), fields["inputSchema"]
	if !fields.Has("inputSchema") {
		schema = jsontext.Value(`{"type":"object"}`)
	}
	switch _, seen := l.needsTask[name]; {
	case name == "":
		return errors.New("it has no name")
	case schema.Kind() != '{':
		return errors.New("its inputSchema is not an object")
	case seen:
		return errors.New("its name is used twice")
	}
	if s.child == nil && s.sessionless() {
		tree, _ := jsontree.Options{Lenient: true}.Parse(schema) // nil reads as empty
		l.headers[name] = headerArguments{}
		if err := l.headers[name].collect(tree, nil); err != nil {
			return err
		}
	}
	l.needsTask[name] = fields.Object("execution").Text("taskSupport") == "required"
	l.Tools = append(l.Tools, tool.Tool{
		Name: name, Description: fields.Text("description"), InputSchema: schema, Effect: mcpwire.EffectOf(fields.Object("annotations")),
		Upstream: s.client.config.Name, Definition: entry, OutputSchema: fields["outputSchema"],
	})
	return nil
}

// listAll reads a list to its last page, or until it has to stop and warn.
func (s *session) listAll(ctx context.Context, list mcpwire.List) (entries []jsontext.Value, warnings []string, _ *failed) {
	params, followed := mcpwire.Object{}, map[string]bool{}
	for room := s.client.options.MaxReplyBytes(); ; {
		page, f := s.ownRequest(ctx, list.Method, params)
		items := page.Items(list.Field)
		// An empty cursor is a cursor like any other, but some servers send it for
		// none, and then refuse it or start again.
		if params.Has("cursor") && params.Text("cursor") == "" && (f != nil && f.rpc != nil || startAlike(items, entries)) {
			return entries, nil, nil //nolint:nilerr // the refusal is the end of the list
		}
		if f != nil {
			return nil, nil, f
		}
		if page.Has(list.Field) && page[list.Field].Kind() != '[' {
			return nil, nil, s.unreadable(string(page[list.Field]))
		}
		entries, room = append(entries, items...), room-int64(len(page[list.Field]))
		switch next := page.Text("nextCursor"); {
		case len(entries) > maxEntries:
			return entries[:maxEntries], []string{fmt.Sprintf("only the first %d entries are used", maxEntries)}, nil
		case !page.Has("nextCursor") || followed[next] && next == "":
			return entries, nil, nil
		case followed[next]:
			return entries, []string{"the pages lead in a circle"}, nil
		case len(followed)+1 >= maxPages || room <= 0:
			return entries, []string{fmt.Sprintf("the list is too long, so only its first %d pages are used", len(followed)+1)}, nil
		default:
			followed[next], params["cursor"] = true, page["nextCursor"]
		}
	}
}

func startAlike(a, b []jsontext.Value) bool {
	return len(a) > 0 && len(b) > 0 && bytes.Equal(a[0], b[0])
}
