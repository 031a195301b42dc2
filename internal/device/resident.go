package device

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
)

// A Resident is a copy on the device of some pieces of the host's memory, such as a model's weights.
// While anyone holds it, it is the copy that counts: programs read it in place of the pieces.
type Resident struct {
	Data []byte // the pieces, one after another
	// Used is set whenever a program reads it.
	Used atomic.Bool

	buffer  *Buffer
	pieces  [][]byte
	holders int
}

type residents struct {
	mutex  sync.Mutex
	pieces []piece // by address
}

type piece struct {
	host   []byte
	of     *Resident
	offset int
}

func byAddress(a, b piece) int { return cmp.Compare(Address(a.host), Address(b.host)) }

// find returns the piece that holds an address, or nil.
func (rs *residents) find(address uint64) *piece {
	i, _ := slices.BinarySearchFunc(rs.pieces, address, func(p piece, address uint64) int {
		return cmp.Compare(Address(p.host)+uint64(len(p.host))-1, address)
	})
	if i == len(rs.pieces) || Address(rs.pieces[i].host) > address {
		return nil
	}
	return &rs.pieces[i]
}

var errOverlap = errors.New("two weights share memory, or another solver keeps some of them on the GPU; " +
	"to tie weights use one node twice, and call a solver's Sync before another takes its weights")

// Keep copies pieces that are not empty to the device. If they are there already it shares that copy, and says so.
func (q *Queue) Keep(pieces [][]byte) (r *Resident, shared bool, err error) {
	rs := &q.residents
	rs.mutex.Lock()
	defer rs.mutex.Unlock()
	if first := rs.find(Address(pieces[0])); first != nil && first.of.Is(pieces) {
		first.of.holders++
		return first.of, true, nil
	}
	r = &Resident{pieces: slices.Clone(pieces), holders: 1}
	all, size := slices.Clone(rs.pieces), 0
	for _, host := range pieces {
		all, size = append(all, piece{host, r, size}), size+len(host)
	}
	slices.SortFunc(all, byAddress)
	for i, p := range all[1:] {
		if Address(p.host)-Address(all[i].host) < uint64(len(all[i].host)) {
			return nil, false, errOverlap
		}
	}
	if r.buffer, err = q.Borrow(size); err != nil {
		return nil, false, err
	}
	r.Data, rs.pieces = r.buffer.Data[:size:size], all
	r.each(q.Write)
	return r, false, nil
}

// Reading has work that changes none of the pieces copy them only once. The queue may be nil.
func (q *Queue) Reading(pieces [][]byte, work func() error) error {
	if q == nil || len(pieces) == 0 {
		return work()
	}
	r, _, err := q.Keep(pieces)
	if err == nil {
		defer r.Release()
	} else if !errors.Is(err, errOverlap) {
		return err
	}
	return work()
}

// Twin returns where a Resident has what the host has at an address, or 0.
func (q *Queue) Twin(address uint64) uint64 {
	q.residents.mutex.Lock()
	defer q.residents.mutex.Unlock()
	p := q.residents.find(address)
	if p == nil {
		return 0
	}
	p.of.Used.Store(true)
	return Address(p.of.Data[p.offset:]) + address - Address(p.host)
}

// Is reports whether r is the copy of these very pieces.
func (r *Resident) Is(pieces [][]byte) bool {
	return slices.EqualFunc(r.pieces, pieces, func(a, b []byte) bool { return Address(a) == Address(b) && len(a) == len(b) })
}

func (r *Resident) each(visit func(twin, host []byte)) {
	rest := r.Data
	for _, host := range r.pieces {
		visit(rest, host)
		rest = rest[len(host):]
	}
}

// Fetch brings the host's pieces up to date.
func (r *Resident) Fetch() error {
	q := r.buffer.queue
	r.each(func(twin, host []byte) { q.Read(host, twin) })
	return q.Wait()
}

// Release ends one hold. After the last, the host's pieces count again.
func (r *Resident) Release() {
	rs := &r.buffer.queue.residents
	rs.mutex.Lock()
	defer rs.mutex.Unlock()
	if r.holders--; r.holders == 0 {
		rs.pieces = slices.DeleteFunc(rs.pieces, func(p piece) bool { return p.of == r })
		r.buffer.Return()
	}
}
