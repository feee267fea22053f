package vendors

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"image"
	_ "image/gif" // for image.DecodeConfig
	"image/jpeg"
	"image/png"
	"slices"
	"strings"
	"sync"

	"golang.org/x/image/draw"
	_ "golang.org/x/image/webp"

	"toolproxy/internal/jsontree"
	"toolproxy/internal/tool"
)

// The images in the answer to one reply stay within these, as no vendor takes a request much over 20 MB.
const (
	maxImages      = 20
	maxImagesBytes = 18_000_000
)

// A larger image is not scaled down. It would take too much memory, or end up unreadable.
const (
	maxScaledSide   = 8000
	maxScaledPixels = 20_000_000
)

// images admits those that a vendor takes in tool results. The zero value takes none.
type images struct {
	formats   []string // as package image names them
	maxBase64 int
	maxSide   int  // in pixels; a larger image is scaled down
	stillOnly bool // no animated GIF

	count, bytes int // of those admitted
}

// liftMedia moves the base64 of MCP's images, audio and binary resources out of
// v, wherever a server or a select has put them.
func liftMedia(v *jsontree.Value) (media []part) {
	o, field := object{v}, "blob"
	isBlock := o.hasType("image", "audio") && o.has("mimeType")
	if isBlock {
		field = "data"
	}
	// Other APIs have such fields too, and may put an address or a note in them.
	if data := o.text(field); data != "" && (isBlock || o.has("uri")) && (len(data) > tool.MaxAddress || isBase64(data)) {
		v.Delete(field)
		return []part{{mimeType: o.text("mimeType"), data: data}}
	}
	for _, child := range v.Children() {
		media = append(media, liftMedia(child.Value)...)
	}
	return media
}

// admit returns p as the vendor takes it, or else a line that stands for it.
// One image that a vendor refuses would fail every later turn of the conversation.
func (accepted *images) admit(p part) []part {
	if p.isText() {
		return []part{p}
	}
	data, err := base64.StdEncoding.DecodeString(p.data)
	if err != nil || accepted.count == maxImages {
		return []part{leftOut(p, "")}
	}
	// The bytes decide the type, since Anthropic checks the label against them.
	header, format, err := image.DecodeConfig(bytes.NewReader(data))
	if err != nil || !slices.Contains(accepted.formats, format) || min(header.Width, header.Height) == 0 || !isWhole(format, data) ||
		accepted.stillOnly && format == "gif" && bytes.Contains(data, []byte("NETSCAPE2.0")) {
		return []part{leftOut(p, "")}
	}
	var remark string
	if side := max(header.Width, header.Height); accepted.maxSide > 0 && side > accepted.maxSide {
		size := image.Pt(max(1, header.Width*accepted.maxSide/side), max(1, header.Height*accepted.maxSide/side))
		if side > maxScaledSide || header.Width*header.Height > maxScaledPixels {
			return []part{leftOut(p, fmt.Sprintf(": it is %d by %d pixels, and a side may have %d", header.Width, header.Height, accepted.maxSide))}
		}
		if data, format, err = scale(data, size); err != nil {
			return []part{leftOut(p, "")}
		}
		remark = fmt.Sprintf("[The image was scaled down from %d by %d pixels to %d by %d.]", header.Width, header.Height, size.X, size.Y)
	}
	encoded := base64.StdEncoding.EncodeToString(data)
	if len(encoded) > accepted.maxBase64 || accepted.bytes+len(encoded) > maxImagesBytes {
		return []part{leftOut(p, "")}
	}
	accepted.count, accepted.bytes = accepted.count+1, accepted.bytes+len(encoded)
	return withText([]part{{mimeType: "image/" + format, data: encoded}}, remark)
}

// scaling lets one image be scaled at a time, as each takes up to 100 MB.
var scaling sync.Mutex

// scale returns an image at another size: a JPEG as a JPEG, and any other as a PNG.
func scale(data []byte, size image.Point) (scaled []byte, format string, err error) {
	scaling.Lock()
	defer scaling.Unlock()
	picture, format, err := image.Decode(bytes.NewReader(data))
	if err != nil {
		return nil, "", err
	}
	smaller := image.NewRGBA(image.Rectangle{Max: size})
	draw.ApproxBiLinear.Scale(smaller, smaller.Rect, picture, picture.Bounds(), draw.Src, nil)
	var out bytes.Buffer
	if format == "jpeg" {
		err = jpeg.Encode(&out, smaller, nil)
	} else {
		format, err = "png", png.Encode(&out, smaller)
	}
	return out.Bytes(), format, err
}

// isWhole reports whether an image has its end. Decoding it would prove more,
// but a small file can decode to hundreds of megabytes.
func isWhole(format string, data []byte) bool {
	switch format {
	case "png":
		return bytes.Contains(data, []byte("IEND\xaeB`\x82"))
	case "jpeg":
		_, scan, _ := bytes.Cut(data, []byte("\xff\xda"))
		return bytes.Contains(scan, []byte("\xff\xd9"))
	case "gif":
		return bytes.HasSuffix(data, []byte("\x00;"))
	default: // WebP states its length
		return int64(binary.LittleEndian.Uint32(data[4:]))+8 <= int64(len(data))
	}
}

func isBase64(data string) bool {
	_, err := base64.StdEncoding.DecodeString(data)
	return err == nil
}

func leftOut(p part, why string) part {
	size := len(strings.TrimRight(p.data, "=")) * 3 / 4
	return part{text: fmt.Sprintf("[The tool returned %.100s (%d bytes), which cannot be shown here%s.]", cmp.Or(p.mimeType, "binary data"), size, why)}
}
