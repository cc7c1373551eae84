"""Many runs: comparing algorithms and variants, and reporting on folders of runs."""
