"""What `tally` is measured against: a plain script on json and genai-prices.

Usage: plain_tally.py LOG.jsonl
"""

import json
import sys
from decimal import Decimal

from genai_prices import Usage, calc_price

total = Decimal(0)
with open(sys.argv[1], "rb") as log:
    for line in log:
        response = json.loads(line)["response"]
        used = response["usage"]
        written, read = used["cache_creation_input_tokens"], used["cache_read_input_tokens"]
        usage = Usage(
            input_tokens=used["input_tokens"] + written + read,
            cache_write_tokens=written,
            cache_read_tokens=read,
            output_tokens=used["output_tokens"],
        )
        total += calc_price(usage, response["model"], provider_id="anthropic").total_price
print(total)
