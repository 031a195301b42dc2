package store

import (
	"bufio"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"
)

// A Store holds at most one record for each trial. It is safe for concurrent use.
type Store struct {
	dir    string
	origin *Origin

	mu      sync.Mutex
	records map[ID]*Record
	cursors map[string]*cursor
	file    *os.File
	synced  time.Time
	broken  error // after a failed write the file may end in mid-line, so nothing may follow
}

// A cursor is how far one file has been read.
type cursor struct {
	offset int64
	origin *Origin
}

// Open reads the records in dir, which need not exist yet. With an empty dir,
// records are kept in memory only.
func Open(dir string) (*Store, error) {
	s := &Store{dir: dir, origin: thisProcess(), records: map[ID]*Record{}, cursors: map[string]*cursor{}}
	return s, s.Refresh()
}

// Get returns the record of a trial, or nil.
func (s *Store) Get(id ID) *Record {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.records[id]
}

// Empty reports whether there is no record.
func (s *Store) Empty() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.records) == 0
}

// Refresh reads what other processes have added.
func (s *Store) Refresh() error {
	if s.dir == "" {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	entries, err := os.ReadDir(s.dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, entry := range entries {
		path := filepath.Join(s.dir, entry.Name())
		if filepath.Ext(path) != ".jsonl" || s.file != nil && path == s.file.Name() {
			continue
		}
		if s.cursors[path] == nil {
			s.cursors[path] = &cursor{}
		}
		if err := s.read(path, s.cursors[path]); err != nil {
			return err
		}
	}
	return nil
}

// read skips a damaged line, whose trial will then run again.
func (s *Store) read(path string, at *cursor) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.Seek(at.offset, io.SeekStart); err != nil {
		return err
	}
	for lines := bufio.NewReader(file); ; {
		line, err := lines.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil // the rest is torn, or still being written
		} else if err != nil {
			return err
		}
		if at.origin == nil {
			var origin Origin
			if json.Unmarshal(line, &origin) != nil || origin.Format == 0 {
				return nil
			}
			if origin.Format > format {
				return fmt.Errorf("%s has format %d, and this basin reads up to %d: use a newer basin", path, origin.Format, format)
			}
			at.origin = &origin
		} else if r := (&Record{Origin: at.origin}); json.Unmarshal(line, r) == nil && s.records[r.ID] == nil {
			s.records[r.ID] = r
		}
		at.offset += int64(len(line))
	}
}

// Add saves a record, unless its trial already has one.
func (s *Store) Add(r *Record) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.broken != nil || s.records[r.ID] != nil {
		return s.broken
	}
	if s.dir != "" {
		if err := s.write(r); err != nil {
			s.broken = fmt.Errorf("saving a trial: %w; the trials saved so far are kept, so run again once this is put right", err)
			return s.broken
		}
	}
	r.Origin = s.origin
	s.records[r.ID] = r
	return nil
}

func (s *Store) write(r *Record) (err error) {
	if s.file == nil {
		if err := os.MkdirAll(s.dir, 0o777); err != nil {
			return err
		}
		// Names sort by age, so that every reader prefers the same copy of a trial that ran twice.
		name := time.Now().UTC().Format("20060102T150405.000-") + rand.Text()[:8] + ".jsonl"
		if s.file, err = os.OpenFile(filepath.Join(s.dir, name), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666); err != nil {
			return err
		}
		if err := json.NewEncoder(s.file).Encode(s.origin); err != nil {
			return err
		}
	}
	if err := json.NewEncoder(s.file).Encode(r); err != nil {
		return err
	}
	// A written line survives a kill. Only a power cut needs Sync, which is too slow for every tiny trial.
	if time.Since(s.synced) < time.Second {
		return nil
	}
	s.synced = time.Now()
	return s.file.Sync()
}

// Close flushes what was added. Get still works afterwards.
func (s *Store) Close() error {
	if s.file == nil {
		return nil
	}
	return errors.Join(s.file.Sync(), s.file.Close())
}
