"""Low eigenpairs of ``L x = λ M x``: the problem, its solvers, and one check of their answers."""
