"""The kinds of rule that `counting` knows."""

UP, DOWN, SCALED, STOREY, TWO_STAGE, HOMMEL = range(6)
