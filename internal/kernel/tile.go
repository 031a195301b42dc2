package kernel

import "unsafe"

// The portable products keep a tile of the result in registers. Their loops read through pointers, as a bounds check
// costs as much as a multiplication, and multiplyPanel has checked the operands' extents.

func panelGo[T Float](c, a, b []T, p *panel) {
	if !p.add {
		for i := range p.m {
			clear(c[i*p.cRow:][:p.n])
		}
	}
	if p.offsets != nil {
		tiles(c, a, b, p, p.offsets[:p.k])
		return
	}
	var offsets [blockDepth]int
	rows := offsets[:min(p.k, blockDepth)]
	for l := range rows {
		rows[l] = l * p.bRow
	}
	for l := 0; l < p.k; l += len(rows) {
		tiles(c, a[l*p.aCol:], b[l*p.bRow:], p, rows[:min(len(rows), p.k-l)])
	}
}

// tiles adds to c a panel whose rows of b start at the offsets.
func tiles[T Float](c, a, b []T, p *panel, offsets []int) {
	whole := p.n - p.n%3
	for i := 0; i < p.m; i += 2 {
		out, top := c[i*p.cRow:], &a[i*p.aRow]
		if i+1 == p.m {
			for j := 0; j < whole; j += 3 {
				tile1x3(three(&out[j], 0), top, &b[j], offsets, p.aCol)
			}
			for j := whole; j < p.n; j++ {
				sum, _ := tile2x1(top, top, &b[j], offsets, p.aCol)
				out[j] += sum
			}
			return
		}
		below, bottom := out[p.cRow:], at(top, p.aRow)
		for j := 0; j < whole; j += 3 {
			tile2x3(three(&out[j], 0), three(&below[j], 0), top, bottom, &b[j], offsets, p.aCol)
		}
		for j := whole; j < p.n; j++ {
			s, t := tile2x1(top, bottom, &b[j], offsets, p.aCol)
			out[j], below[j] = out[j]+s, below[j]+t
		}
	}
}

// at is the address of element i of the array that starts at x.
func at[T Float](x *T, i int) *T {
	return (*T)(unsafe.Add(unsafe.Pointer(x), i*int(unsafe.Sizeof(*x))))
}

func three[T Float](x *T, i int) *[3]T {
	return (*[3]T)(unsafe.Add(unsafe.Pointer(x), i*int(unsafe.Sizeof(*x))))
}

// tile2x3 is the largest tile whose sums and products fit the registers of amd64.
func tile2x3[T Float](out, below *[3]T, top, bottom, b *T, offsets []int, aCol int) {
	var s0, s1, s2, t0, t1, t2 T
	col := 0
	for ; len(offsets) > 4; offsets = offsets[4:] {
		x, z, y := *at(top, col), *at(bottom, col), three(b, offsets[0])
		s0, t0, s1, t1, s2, t2 = s0+x*y[0], t0+z*y[0], s1+x*y[1], t1+z*y[1], s2+x*y[2], t2+z*y[2]
		col += aCol
		x, z, y = *at(top, col), *at(bottom, col), three(b, offsets[1])
		s0, t0, s1, t1, s2, t2 = s0+x*y[0], t0+z*y[0], s1+x*y[1], t1+z*y[1], s2+x*y[2], t2+z*y[2]
		col += aCol
		x, z, y = *at(top, col), *at(bottom, col), three(b, offsets[2])
		s0, t0, s1, t1, s2, t2 = s0+x*y[0], t0+z*y[0], s1+x*y[1], t1+z*y[1], s2+x*y[2], t2+z*y[2]
		col += aCol
		x, z, y = *at(top, col), *at(bottom, col), three(b, offsets[3])
		s0, t0, s1, t1, s2, t2 = s0+x*y[0], t0+z*y[0], s1+x*y[1], t1+z*y[1], s2+x*y[2], t2+z*y[2]
		col += aCol
	}
	for _, offset := range offsets {
		x, z, y := *at(top, col), *at(bottom, col), three(b, offset)
		s0, t0, s1, t1, s2, t2 = s0+x*y[0], t0+z*y[0], s1+x*y[1], t1+z*y[1], s2+x*y[2], t2+z*y[2]
		col += aCol
	}
	out[0], out[1], out[2] = out[0]+s0, out[1]+s1, out[2]+s2
	below[0], below[1], below[2] = below[0]+t0, below[1]+t1, below[2]+t2
}

func tile1x3[T Float](out *[3]T, a, b *T, offsets []int, aCol int) {
	var s0, s1, s2 T
	for l, offset := range offsets {
		x, y := *at(a, l*aCol), three(b, offset)
		s0, s1, s2 = s0+x*y[0], s1+x*y[1], s2+x*y[2]
	}
	out[0], out[1], out[2] = out[0]+s0, out[1]+s1, out[2]+s2
}

func tile2x1[T Float](top, bottom, b *T, offsets []int, aCol int) (s, t T) {
	for l, offset := range offsets {
		y := *at(b, offset)
		s, t = s+*at(top, l*aCol)*y, t+*at(bottom, l*aCol)*y
	}
	return s, t
}

// correlateGo adds to c[j*m+i] the inner product of the k elements from a[i*aRow] and from b[offsets[j]].
func correlateGo[T Float](c, a, b []T, offsets []int, m, k, aRow int) {
	b0, b1, b2 := b[offsets[0]:][:k], b[offsets[1]:][:k], b[offsets[2]:][:k]
	for i := 0; i < m; i += 2 {
		var s0, s1, s2, t0, t1, t2 T
		bottom := a[(i+1)*aRow:][:k]
		for l, x := range a[i*aRow:][:k] {
			z := bottom[l]
			s0, s1, s2 = s0+x*b0[l], s1+x*b1[l], s2+x*b2[l]
			t0, t1, t2 = t0+z*b0[l], t1+z*b1[l], t2+z*b2[l]
		}
		c[i], c[m+i], c[2*m+i] = c[i]+s0, c[m+i]+s1, c[2*m+i]+s2
		c[i+1], c[m+i+1], c[2*m+i+1] = c[i+1]+t0, c[m+i+1]+t1, c[2*m+i+1]+t2
	}
}

// matVecGo gives the same bits as dotGo on each row.
func matVecGo[T Float](c, a, x []T, aRow int) {
	for i := 0; i < len(c); i += 4 {
		i := min(i, len(c)-4)
		a0, a1, a2, a3 := a[i*aRow:][:len(x)], a[(i+1)*aRow:][:len(x)], a[(i+2)*aRow:][:len(x)], a[(i+3)*aRow:][:len(x)]
		var s0, s1, s2, s3 float64
		for l, v := range x {
			y := float64(v)
			s0, s1, s2, s3 = s0+y*float64(a0[l]), s1+y*float64(a1[l]), s2+y*float64(a2[l]), s3+y*float64(a3[l])
		}
		c[i], c[i+1], c[i+2], c[i+3] = T(s0), T(s1), T(s2), T(s3)
	}
}
