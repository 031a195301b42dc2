package finetune

import (
	"context"

	"github.com/basinopt/basin/models/language"
)

// Locate takes a folder that a task saved, or any other name that language.Open takes. For a task's folder it checks
// the weights, and has the result refuse any pretrained model but the one that they were trained on.
func Locate(name string) (language.Location, error) {
	if !IsSaved(name) {
		return language.Location{Name: name}, nil
	}
	s, err := readSummary(name)
	return language.Location{Name: name, Checksum: s.ModelChecksum, Plain: s.Tuning.AllWeights}, err
}

// Export writes the model of a task's folder, or of an adapter in PEFT's format, as a plain model in a new folder.
// language.Location has the details, and more settings.
func Export(ctx context.Context, name, dir string) error {
	l, err := Locate(name)
	if err != nil {
		return err
	}
	return l.Export(ctx, dir)
}

func (job *Job) openModel(ctx context.Context) (*language.Pretrained, error) {
	l, err := Locate(job.Model)
	if err != nil {
		return nil, err
	}
	l.Device, l.Progress, l.Notify = job.Device, job.Progress, job.Notify
	return l.Open(ctx, job.Tuning)
}
