package spreadsheet

import "testing"

func TestText(t *testing.T) {
	for _, safe := range []string{"", "Adelie", "-1", "+1", "-2.5e-3", "-.5", "a=b"} {
		if got := Text(safe); got != safe {
			t.Errorf("Text(%q) = %q", safe, got)
		}
	}
	for _, formula := range []string{"=1+1", "+A1", "-1+2", "-inf", "@SUM(A1)", " =1", "\t1", "＝1", "-1\n=2"} {
		if got := Text(formula); got != "'"+formula {
			t.Errorf("Text(%q) = %q", formula, got)
		}
	}
}
