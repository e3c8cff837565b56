from datetime import UTC, datetime, timedelta


def now(days_ago=0):
    return datetime.now(UTC).replace(microsecond=0) - timedelta(days=days_ago)


def stamp(moment=None):
    return (moment or now()).astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
