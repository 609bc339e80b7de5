"""Every tolerance that a result's meaning depends on."""

# "optimal" means objective - lower_bound <= OPTIMAL. It is a hundredth of the default penalty, so that a
# needless feature is never within tolerance, and far above the rounding error of a mean loss (about 1e-15).
OPTIMAL = 1e-8

# A constraint's row may be missed by this much, so that 0.1 + 0.2 <= 0.3 holds. For RiskRange the unit is
# log-odds, and so it is where a free scale above 1 multiplies a continuous coefficient in the row.
ROW = 1e-9

# A row that is not about a risk may also be missed by this share of its largest number. Writing a decimal
# weight as a double changes it by up to 2^-53 of itself, so this covers terms that add up to 16 times that
# number.
ROW_SHARE = 2.0**-48

# Objectives in the same step of this size tie, and a fixed rule picks among them. It is about 1e-10: wide
# enough that rounding seldom separates equal objectives, and a power of two, so that steps are exact.
TIE = 2.0**-33

# Where ties are not kept (a free scale, or no penalty), the search looks only for models better by this much.
# It leaves the bounds room for their rounding margins, within OPTIMAL.
GAIN = 2e-9

# An OperatingPoint's rates may be missed by this much, so that 19 of 20 is 0.95 however it is summed.
RATE = 1e-10

# Two members of a pool are one model if their losses are within OPTIMAL, and the root mean square difference
# of their training risks is within this. By Pinsker's inequality, two fits of a free scale to the same scores
# that are each within GAIN of the best differ by less.
SAME_RISK = 1e-4
