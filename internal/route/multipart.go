package route

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"mime/multipart"
	"net/textproto"
	"slices"
	"strings"
	"unicode"

	"toolproxy/internal/jsontree"
)

// maxMultipartBytes is needed since a few ids can stand for many large files.
const maxMultipartBytes = 64 << 20

// parts writes a multipart body.
type parts struct {
	fields // for the names that are closed
	out    bytes.Buffer
	writer *multipart.Writer
}

// hasFile reports whether a body that could be JSON or a form must be multipart.
func (r *Route) hasFile(members []member) bool {
	isObject := func(m member) bool { return m.Value.Kind == jsontree.Object }
	return len(r.FormStyles) > 0 && slices.ContainsFunc(members, func(m member) bool {
		return r.formField(m).Style == File && (isObject(m) || slices.ContainsFunc(m.Value.Children(), isObject))
	})
}

func (r *Route) multipart(arguments []byte, members []member, reserved Reserved) (Request, error) {
	p := &parts{fields: fields{route: r, reserved: reserved}}
	p.writer = multipart.NewWriter(&p.out)
	// An upstream may compare the bytes of two requests with one idempotency key.
	sum := sha256.Sum256(arguments)
	_ = p.writer.SetBoundary(hex.EncodeToString(sum[:20])) // it is valid
	for _, m := range members {
		field := r.formField(m)
		if p.argument = field.Argument; p.isClosed(field.Name) {
			p.leftOut = r.leaveOut(p.leftOut, p.argument, field.Name)
			continue
		}
		if err := p.addField(field, m.Value); err != nil {
			return Request{}, err
		}
	}
	_ = p.writer.Close() // a buffer takes any write
	mediaType := "multipart/form-data"
	if r.Body == MultipartBody {
		mediaType = r.ContentType
	}
	return Request{Body: p.out.Bytes(), ContentType: mediaType + "; boundary=" + p.writer.Boundary(), LeftOut: p.leftOut}, nil
}

// addField gives each item of an array a part of its own, unless the style joins them.
func (p *parts) addField(field Parameter, v value) error {
	if len(field.Name) > maxNameBytes || strings.ContainsFunc(field.Name, unicode.IsControl) {
		return fmt.Errorf("%.40q cannot be the name of a field", field.Name)
	}
	if v.Kind != jsontree.Array || field.Style == JSONText {
		return p.addValue(field, v)
	}
	if field.Style != Plain && field.Style != File && !field.Explode {
		return p.write(field.Name, "", "", []byte(join(field, v, verbatim)))
	}
	for _, item := range v.Children() {
		if err := p.addValue(field, item.Value); err != nil {
			return err
		}
	}
	return nil
}

func (p *parts) addValue(field Parameter, v value) error {
	switch {
	case v.Kind == jsontree.Null:
		return nil
	case field.Style == File, field.Style == Plain && looksLikeFile(v):
		f, err := p.route.readFile(field.Argument, v)
		if err != nil {
			return err
		}
		// Servers take a part with no file name for a text field.
		return p.write(field.Name, cmp.Or(f.name, field.Name), f.contentType(""), f.data)
	case field.Style == JSONText, isNested(v):
		return p.write(field.Name, "", "application/json", []byte(text(v)))
	}
	return p.write(field.Name, "", "", []byte(text(v)))
}

func (p *parts) write(name, fileName, contentType string, data []byte) error {
	if p.out.Len()+len(data) > maxMultipartBytes {
		return fmt.Errorf("the fields and files come to over %d MiB", maxMultipartBytes>>20)
	}
	header := textproto.MIMEHeader{}
	disposition := multipart.FileContentDisposition(name, fileName)
	if fileName == "" {
		disposition = strings.TrimSuffix(disposition, `; filename=""`)
	}
	if header.Set("Content-Disposition", disposition); contentType != "" {
		header.Set("Content-Type", contentType)
	}
	part, err := p.writer.CreatePart(header)
	if err == nil {
		_, err = part.Write(data)
	}
	return err
}
