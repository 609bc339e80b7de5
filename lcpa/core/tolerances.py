"""Every tolerance that a result's meaning depends on."""

# "optimal" means objective - lower_bound <= OPTIMAL. It is a hundredth of the default penalty, so that a
# needless feature is never within tolerance, and far above the rounding error of a mean loss (about 1e-15).
OPTIMAL = 1e-8

# A constraint's row may be missed by this much, so that 0.1 + 0.2 <= 0.3 holds. For RiskRange the unit is
# log-odds.
ROW = 1e-9
