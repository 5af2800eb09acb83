"""A simulated shop whose devices announce themselves to Home Assistant.

The configs are model-written, in the styles of Zigbee2MQTT, ESPHome and device discovery.
"""

import json
from datetime import datetime, timezone

import numpy as np

STEP_S = 300
START = 1_700_006_400  # a midnight, UTC


def zigbee(platform, device, field, **keys):
    return f"homeassistant/{platform}/0x{device.encode().hex()}/{field}/config", {
        "device": {"identifiers": [device], "name": device},
        "unique_id": f"{device}_{field}",
        "state_topic": f"zigbee2mqtt/{device}",
        "value_template": f"{{{{ value_json.{field} }}}}",
        "availability": [
            {"topic": f"zigbee2mqtt/{each}", "value_template": "{{ value_json.state }}"}
            for each in ("bridge/state", f"{device}/availability")
        ],
        **keys,
    }


def esphome(name, **keys):
    return f"homeassistant/sensor/esp-4f2a/{name.lower()}/config", {
        "~": "esp-4f2a",
        "dev": {"ids": "4f2a", "name": "Kühlraum"},
        "uniq_id": name,
        "name": name,
        "stat_t": f"~/sensor/{name.lower()}/state",
        "avty_t": "~/status",
        **keys,
    }


DIAGNOSTIC = {"entity_category": "diagnostic"}
CELSIUS = {"device_class": "temperature", "unit_of_measurement": "°C"}
METER = {
    "dev": {"ids": "meter", "name": "Meter"},
    "o": {"name": "meter"},
    "stat_t": "modbus/7",
    "cmps": {
        "total": {
            "p": "sensor",
            "uniq_id": "meter_total",
            "dev_cla": "energy",
            "stat_cla": "total_increasing",
            "unit_of_meas": "kWh",
            "val_tpl": "{{ (value_json['r40'] | float / 1000) | round(3) }}",
        },
        "pump": {
            "p": "binary_sensor",
            "uniq_id": "meter_pump",
            "name": "Pump",
            "val_tpl": "{{ value_json.relay }}",
            "pl_on": "OFF",  # wired to the relay's normally closed contact
            "pl_off": "ON",
        },
    },
}
CONFIGS = dict(
    [
        zigbee("binary_sensor", "Back door", "contact", device_class="door",
               payload_on=False, payload_off=True),
        zigbee("sensor", "Back door", "device_temperature", name="Chip", **DIAGNOSTIC, **CELSIUS),
        zigbee("binary_sensor", "Sink", "water_leak", device_class="moisture",
               payload_on=True, payload_off=False),
        zigbee("sensor", "Office", "temperature", **CELSIUS),
        zigbee("sensor", "Heater", "power", device_class="power", unit_of_measurement="W"),
        zigbee("sensor", "Heater", "energy", device_class="energy", unit_of_measurement="kWh",
               state_class="total_increasing"),
        esphome("Air", dev_cla="temperature", unit_of_meas="°C", exp_aft=900),
        esphome("Address"),
        ("homeassistant/device/meter/config", METER),
    ]
)  # fmt: skip


def discovery_messages():
    return [(topic, json.dumps(config).encode()) for topic, config in CONFIGS.items()]


def simulate(days, seed=0):
    """The times, and each entity's states as Home Assistant has them."""
    random = np.random.default_rng(seed)
    times = START + STEP_S * np.arange(days * 86400 // STEP_S)
    hour, count = times % 86400 / 3600, len(times)
    is_open, swing = (hour >= 8) & (hour < 18), np.sin((hour - 9) / 24 * 2 * np.pi)
    heater = np.where(is_open, 900 + random.normal(0, 15, count), 0).round()
    energy = np.cumsum((300 + heater + random.normal(0, 20, count)) * STEP_S / 3600).round()
    return times, {
        "binary_sensor.back_door_door": is_open & (random.random(count) < 0.15),
        "binary_sensor.sink_moisture": np.zeros(count, bool),
        "binary_sensor.meter_pump": (hour >= 6) & (hour < 8),
        "sensor.office_temperature": (2 * (20 + swing + random.normal(0, 0.05, count))).round() / 2,
        "sensor.heater_power": heater,
        "sensor.heater_energy": (np.cumsum(heater) * STEP_S / 3.6e6).round(2),
        "sensor.kuhlraum_air": (4 + 0.5 * swing + random.normal(0, 0.1, count)).round(2),
        "sensor.meter_energy": 5000 + energy / 1000,
    }


def payloads(states, row):
    values = (each[row].item() for each in states.values())
    door, leak, pump, office, heater, heater_energy, air, energy = values
    return {
        "zigbee2mqtt/Back door": {"contact": not door, "device_temperature": 31},
        "zigbee2mqtt/Sink": {"water_leak": leak},
        "zigbee2mqtt/Office": {"temperature": office},
        "zigbee2mqtt/Heater": {"power": heater, "energy": heater_energy, "countdown": 0},
        "esp-4f2a/sensor/air/state": air,
        "modbus/7": {"r40": round(energy * 1000), "relay": "OFF" if pump else "ON"},
    }


def messages(states, row, is_first=False):
    """The Zigbee devices send only changes."""
    before = {} if is_first else payloads(states, row - 1)
    return [
        (topic, json.dumps(payload).encode())
        for topic, payload in payloads(states, row).items()
        if not topic.startswith("zigbee") or payload != before.get(topic)
    ]


def export_history(path, times, states, rows):
    lines = ["entity_id,state,last_changed"]
    for entity, values in states.items():
        for row in range(rows):
            if row == 0 or values[row] != values[row - 1]:
                value = values[row].item()
                state = ("on" if value else "off") if values.dtype == bool else f"{value:.10g}"
                stamp = datetime.fromtimestamp(times[row], timezone.utc)
                lines.append(f"{entity},{state},{stamp:%Y-%m-%dT%H:%M:%S.%f}Z")
    path.write_text("\n".join(lines))
