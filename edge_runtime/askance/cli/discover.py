"""`askance discover`."""

from pathlib import Path
from typing import Any

import click

_FILE = click.Path(path_type=Path, dir_okay=False, exists=True, resolve_path=True)


@click.command("discover")
@click.argument("url")
@click.option("--for", "duration", default="2m", show_default=True, help="How long to listen.")
@click.option("--topic", "topics", multiple=True, default=["#"], help="Listen only to this filter.")
@click.option("--device", default="site", show_default=True, help="The name to give the device.")
@click.option("--username")
@click.option("--password-file", type=_FILE)
@click.option("--ca-file", type=_FILE, help="The authority that signed the broker's certificate.")
@click.option("--cert-file", type=_FILE, help="A client certificate.")
@click.option("--key-file", type=_FILE, help="Its key.")
def command(url: str, duration: str, topics: tuple[str, ...], device: str, **login: Any) -> None:
    """Listen to a broker, then print a config for its sensors."""
    from askance.adapters.broker import BrokerSettings, credentials
    from askance.adapters.logs import start_logging
    from askance.adapters.mqtt.listening import listen
    from askance.adapters.zone import system_zone
    from askance.core.errors import AskanceError
    from askance.core.payloads.topics import check_filter
    from askance.core.units import Duration
    from askance.node.discovery.config_text import config_text
    from askance.node.discovery.entities import DISCOVERY_FILTERS
    from askance.node.discovery.survey import Survey
    from askance.protocol.names import check_name

    start_logging("text")
    check_name(device)
    for topic in topics:
        check_filter(topic)
    broker = BrokerSettings(url if "://" in url else f"mqtt://{url}", **login)
    survey = Survey(topics)
    filters = topics if "#" in topics else (*topics, *DISCOVERY_FILTERS)
    for message in listen(broker, filters, Duration.parse(duration)):
        survey.receive(message.topic, message.payload, message.retained, message.arrived)
    if not (survey.series or survey.entities):
        causes = "".join(f"; one {why}" for why in survey.unreadable)
        raise AskanceError(
            f"heard {survey.messages} messages and no reading{causes}. Listen for longer with "
            "--for, and check that the broker's ACL lets this user read the sensors' topics"
        )
    login["username"], password = credentials(broker)
    if password and not broker.password_file:
        login["password_file"] = "broker.password"
        click.echo("Save the password as broker.password, beside the config.", err=True)
    click.echo(
        config_text(survey, device, {"url": broker.address, **login}, system_zone()), nl=False
    )
