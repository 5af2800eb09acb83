# Counts of people through a door, where the aim is to hear of crowds that are unusual for the hour.
#   askance train counts.csv -o door.model --config people-counts.yaml
alerts:
  false_alarms: 5/week       # the training weeks hold such crowds too, and they count against this
  alertness: 3               # a crowd is only a few times the usual count
detection:
  watch_for: [routine_drift] # a count of zero all weekend is not a stuck sensor
