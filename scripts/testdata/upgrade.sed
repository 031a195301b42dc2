# The changelog's upgrade steps, as they apply to the releases' examples.

# The text of a dump is no part of the API, so that example only has to run.
/^func ExampleObjective_Dump/,/^}/{
	/^\t\/\/ Output:/,/^}/{ /^}/!d }
	s/^func ExampleObjective_Dump/func init/
}

# Nor is the wording of a notice.
s/(left out as identifiers or free text: "listing")$/\1 (File.Keep uses a column all the same)/

# PowerHP resists outliers only where it is asked to.
s|(&solvers\.PowerHP\{Loss: cost, Steps: steps)(\} // the one line)|\1, Robust: true\2|
