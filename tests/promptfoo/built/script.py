import json
import sys

print("Hi,", json.loads(sys.argv[1])["vars"]["name"])
