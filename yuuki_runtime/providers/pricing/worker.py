"""Answers each JSON line on stdin with [cost, context window], either of which may be null."""

import json
import sys
from datetime import UTC, datetime, timedelta, timezone

import genai_prices
import holidays

_BEIJING = timezone(timedelta(hours=8))
_CHINESE_HOLIDAYS = holidays.country_holidays("CN")


def priced_as_at(provider: str, moment: datetime) -> datetime:
    """The library knows DeepSeek's peak hours, but not that weekends and China's public holidays have none.

    A weekend that is made a working day has none either. Midnight in UTC is off-peak, and keeps the date's prices.
    """
    day = moment.astimezone(_BEIJING).date()
    if provider == "deepseek" and (day.isoweekday() > 5 or day in _CHINESE_HOLIDAYS):
        return moment.replace(hour=0, minute=0)
    return moment


def main() -> None:
    for line in sys.stdin:
        provider, model, tokens, seconds = json.loads(line)
        moment = priced_as_at(provider, datetime.fromtimestamp(seconds, UTC))
        try:
            usage = genai_prices.Usage(**tokens)
            price = genai_prices.calc_price(usage, model, provider_id=provider, genai_request_timestamp=moment)
            answer = [float(price.total_price), price.model.context_window]
        except (LookupError, ValueError):
            answer = [None, None]
        print(json.dumps(answer), flush=True)


if __name__ == "__main__":
    main()
