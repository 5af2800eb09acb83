"""`askance check` on the state folder of a device that runs a release."""

import json

from askance.adapters.config_check import check_config
from support import toy


def test_check_goes_by_the_release_in_use(calm_world, scratch):
    node = calm_world.add(model=None)
    calm_world.release(node, toy.model())
    calm_world.until(lambda: node.status.release == 1)

    def warnings(interval):
        sensors = {name: {} for name in toy.STREAM.sensors}
        config = {"state_dir": str(node.folder), "interval": interval, "sensors": sensors}
        (scratch / "site.yaml").write_text(json.dumps(config))
        return check_config(scratch / "site.yaml", None).warnings

    assert warnings("1m") == []
    assert "the model learned from frames 60 s apart" in warnings("5m")[0]
