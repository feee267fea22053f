package mcp

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"toolproxy/internal/mcpwire"
	"toolproxy/internal/tool"
	"toolproxy/internal/upstream/mcpclient"
)

// codeNoSuchResource is what the revisions with sessions answer for an unknown URI.
const codeNoSuchResource = -32002

// read sends a request to one server, with its timeout, retries and breaker.
func (s *Server) read(ctx context.Context, d *dialog, server mcpclient.Server, params mcpwire.Object) (mcpwire.Object, error) {
	r := d.first
	call, err := s.readCall(r)
	if err != nil {
		return nil, err
	}
	call.Tool = r.method
	d.refusal.Store(nil)
	result, failure := s.backend.ReadMCP(ctx, server.Name, d.join(call), maps.Clone(params).Without("_meta", "task", "inputResponses", "requestState"))
	if failure == nil {
		return result.Put("_meta", result.Object("_meta").Without(sdk.MetaKeyServerInfo)), nil
	}
	refusal := d.refusal.Load()
	if refusal == nil || failure.Action == tool.AskUser && !r.actsOn(refusal) {
		return nil, errors.New(strings.TrimSuffix(server.Name+": "+failure.Cause+": "+failure.Detail, ": "))
	}
	if refusal.Code == codeNoSuchResource && r.sessionless() {
		refusal.Code = jsonrpc.CodeInvalidParams
	}
	return nil, refusal
}

// readFirst tries servers in turn. If none answers, the error of the first and likeliest stands.
func (s *Server) readFirst(ctx context.Context, r *request, params mcpwire.Object, servers ...mcpclient.Server) (mcpwire.Object, error) {
	return s.converse(ctx, r, func(ctx context.Context, d *dialog) (mcpwire.Object, error) {
		var first error
		for _, server := range servers {
			result, err := s.read(ctx, d, server, params)
			if err == nil {
				return result, nil
			}
			first = cmp.Or(first, err)
		}
		return nil, cmp.Or(first, notOffered(r.method))
	})
}

func (s *Server) readResource(ctx context.Context, r *request) (mcpwire.Object, error) {
	s.awaitUpstreams(ctx, r)
	return s.readFirst(ctx, r, r.params, s.ownersOfURI(r, r.params.Text("uri"))...)
}

func (s *Server) getPrompt(ctx context.Context, r *request) (mcpwire.Object, error) {
	s.awaitUpstreams(ctx, r)
	server, name, err := s.ownerOfPrompt(r, r.params.Text("name"))
	if err != nil {
		return nil, err
	}
	return s.readFirst(ctx, r, maps.Clone(r.params).Set("name", name), server)
}

func (s *Server) complete(ctx context.Context, r *request) (mcpwire.Object, error) {
	s.awaitUpstreams(ctx, r)
	ref, servers := r.params.Object("ref"), s.offering(r, "completions")
	if len(servers) == 0 {
		return nil, notOffered(r.method)
	}
	if ref.Has("name") && len(s.offering(r, "prompts")) > 0 {
		server, name, err := s.ownerOfPrompt(r, ref.Text("name"))
		if err != nil {
			return nil, err
		}
		servers, ref = []mcpclient.Server{server}, ref.Set("name", name)
	} else if owners := s.ownersOfURI(r, ref.Text("uri")); len(owners) > 0 {
		servers = owners
	}
	if !servers[0].Handshake().Capabilities.Has("completions") {
		return mcpwire.Object{"completion": jsontext.Value(`{"values":[]}`)}, nil
	}
	return s.readFirst(ctx, r, maps.Clone(r.params).Set("ref", ref), servers[0])
}

// pageOf returns the handler of a list. A page joins one page of each server,
// and its cursor holds the cursors of those that have more, so it needs no state.
func pageOf(list mcpwire.List) func(*Server, context.Context, *request) (mcpwire.Object, error) {
	return func(s *Server, ctx context.Context, r *request) (mcpwire.Object, error) {
		s.awaitUpstreams(ctx, r)
		servers := s.offering(r, list.Capability)
		if len(servers) == 0 && !s.awaitsWrapped() {
			return nil, notOffered(r.method)
		}
		var cursors mcpwire.Object
		if cursor := r.params.Text("cursor"); cursor != "" {
			decoded, _ := base64.RawURLEncoding.DecodeString(cursor) // what is not ours holds no cursors
			if cursors = mcpwire.Parse(decoded); len(cursors) == 0 {
				return nil, unknownCursor()
			}
		}
		pages, errs := make([]mcpwire.Object, len(servers)), make([]error, len(servers))
		var reading sync.WaitGroup
		for i, server := range servers {
			if params := (mcpwire.Object{}); cursors == nil || cursors.Has(server.Name) {
				if cursors != nil {
					params["cursor"] = cursors[server.Name]
				}
				reading.Go(func() {
					defer s.recoverAs(&errs[i], r.method)
					pages[i], errs[i] = s.read(ctx, &dialog{server: s, first: r}, server, params)
					if string(pages[i]["nextCursor"]) == `""` && !server.HasPageAtEmptyCursor(ctx, list) {
						delete(pages[i], "nextCursor")
					}
				})
			}
		}
		reading.Wait()
		// A server that is down does not hide the others' entries.
		if err := cmp.Or(errs...); err != nil && !slices.ContainsFunc(pages, func(page mcpwire.Object) bool { return page != nil }) {
			return nil, err
		}
		return joinPages(list, servers, pages, cursors), nil
	}
}

func joinPages(list mcpwire.List, servers []mcpclient.Server, pages []mcpwire.Object, cursors mcpwire.Object) mcpwire.Object {
	joined, entries, next := mcpwire.Object{}, []jsontext.Value{}, mcpwire.Object{}
	for i, page := range pages {
		if len(servers) == 1 {
			maps.Copy(joined, page)
		}
		for _, raw := range page.Items(list.Field) {
			entry := mcpwire.Parse(raw)
			if entry.Text(list.Key) == "" || entry["name"].Kind() != '"' {
				continue // clients would refuse the whole page for it
			}
			if dropMalformed(entry); list == mcpwire.Prompts {
				entry.Set("name", promptName(servers, i, entry.Text("name")))
			}
			entries = append(entries, entry.JSON())
		}
		name, cursor := servers[i].Name, page.Text("nextCursor")
		if page.Has("nextCursor") && (!cursors.Has(name) || cursors.Text(name) != cursor) {
			next[name] = page["nextCursor"]
		}
	}
	if delete(joined, "nextCursor"); len(next) > 0 {
		joined.Set("nextCursor", base64.RawURLEncoding.EncodeToString(next.JSON()))
	}
	return joined.Set(list.Field, entries)
}
