package predict

// migrate brings a description to the newest version, and reports whether it knows the one that it has.
//
// Version 2 added schema.missing, and version 3 schema.unused and each column's format. Where those are absent a file
// of new rows is read on its own evidence, as it was when the model was saved, so only the number has to change.
func (m *description) migrate() bool {
	if m.Version < 1 || m.Version > version {
		return false
	}
	m.Version = version
	return true
}
