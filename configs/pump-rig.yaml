# A machine on a test rig: a frame a second, and a few minutes of normal running to learn from.
#   askance train run.csv -o rig.model --config pump-rig.yaml
alerts:
  false_alarms: 12/day       # a run lasts minutes, so this is one in several runs
detection:
  watch_for: [drift]         # vibration and flow jump about from one second to the next
  clear_after: 5s            # a valve that is open again is open
