#!/usr/bin/env bash
# Times the commands other than run and check, on small inputs and on large ones that it generates.
# Needs GNU time and awk. $BROKERLAB names a binary; without it, a release build is made.
set -euo pipefail
export LC_ALL=C
project=$(realpath "$(dirname "$0")/..")

[[ -n ${BROKERLAB:-} ]] || (cd "$project" && cargo build --quiet --release --locked)
brokerlab=$(realpath "${BROKERLAB:-$project/target/release/brokerlab}")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# row LABEL ARGUMENTS...: runs the command once. A broken expectation is a result, and bad input is not.
row() {
    local label=$1 status=0
    shift
    env time -o usage -q -f '%U %S %M' "$brokerlab" "$@" >out 2>err || status=$?
    if ((status > 1)); then
        printf '%-8s %-58s failed: %s\n' "$1" "$label" "$(head -n 1 err)"
        has_failed=1
    else
        awk -v command="$1" -v label="$label" '{ printf "%-8s %-58s %8.2f %6.0f\n", command, label, $1 + $2, $3 / 1024 }' usage
    fi
}

# So many topics, each with a subscription and two rules, among as many resources that are not modelled.
flat_template() {
    awk -v topics="$1" 'BEGIN {
        bus = "{ \"type\": \"Microsoft.ServiceBus/namespaces"
        print "{ \"resources\": [" bus "\", \"name\": \"shop\", \"sku\": { \"name\": \"Standard\" } }"
        for (n = 0; n < topics; n++) {
            print "," bus "/topics\", \"name\": \"shop/t" n "\" }"
            print "," bus "/topics/subscriptions\", \"name\": \"shop/t" n "/s\", \"properties\": { \"lockDuration\": \"PT30S\" } }"
            for (rule = 0; rule < 2; rule++)
                print "," bus "/topics/subscriptions/rules\", \"name\": \"shop/t" n "/s/r" rule "\", \"properties\": { \"sqlFilter\": { \"sqlExpression\": \"kind = " rule "\" } } }"
            print ",{ \"type\": \"Microsoft.Insights/metricAlerts\", \"name\": \"alert" n "\" }"
        }
        print "] }"
    }'
}

# What Bicep makes of a loop over a list of so many queues.
looped_template() {
    awk -v queues="$1" 'BEGIN {
        item = "[parameters(\047queues\047)[copyIndex()]."
        print "{ \"parameters\": { \"queues\": { \"type\": \"array\", \"defaultValue\": ["
        for (n = 0; n < queues; n++) print (n ? "," : "") "{ \"name\": \"shop/q" n "\", \"lock\": \"PT30S\", \"tries\": 5, \"ttl\": \"P1D\" }"
        print "] } }, \"resources\": [{ \"type\": \"Microsoft.ServiceBus/namespaces/queues\", \"name\": \"" item "name]\","
        print "\"copy\": { \"name\": \"queues\", \"count\": \"[length(parameters(\047queues\047))]\" },"
        print "\"properties\": { \"lockDuration\": \"" item "lock]\", \"maxDeliveryCount\": \"" item "tries]\", \"defaultMessageTimeToLive\": \"" item "ttl]\" } }] }"
    }'
}

# So many topics, each with a subscription, a rule and seven other resources, linked by references.
terraform_plan() {
    awk -v topics="$1" '
        function add(type, name, key, parent) {
            head = (count++ ? "," : "") "{ \"address\": \"azurerm_" type "." name "\", \"mode\": \"managed\", \"type\": \"azurerm_" type "\", \"name\": \"" name "\", "
            planned[count] = head "\"values\": { \"name\": \"" name "\"" (type ~ /rule/ ? ", \"sql_filter\": \"kind = 1\"" : "") " } }"
            declared[count] = head "\"expressions\": {" (key ? "\"" key "\": { \"references\": [\"azurerm_" parent ".id\", \"azurerm_" parent "\"] }" : "") "} }"
        }
        BEGIN {
            add("servicebus_namespace", "shop")
            for (n = 0; n < topics; n++) {
                add("servicebus_topic", "t" n, "namespace_id", "servicebus_namespace.shop")
                add("servicebus_subscription", "s" n, "topic_id", "servicebus_topic.t" n)
                add("servicebus_subscription_rule", "r" n, "subscription_id", "servicebus_subscription.s" n)
                for (other = 0; other < 7; other++) add("role_assignment", "a" n "_" other)
            }
            print "{ \"format_version\": \"1.2\", \"planned_values\": { \"root_module\": { \"resources\": ["
            for (n = 1; n <= count; n++) print planned[n]
            print "] } }, \"configuration\": { \"root_module\": { \"resources\": ["
            for (n = 1; n <= count; n++) print declared[n]
            print "] } } }"
        }'
}

# A trace of so many messages with a draw for each, of which the last outlasts its lock.
long_trace() {
    awk -v messages="$1" 'BEGIN {
        print "{ \"format\": 1, \"version\": \"0.1.0\", \"design\": \"long\", \"scenario\": {"
        print "\"producer\": { \"api\": { \"to\": \"orders\", \"messages\": " messages ", \"rate\": \"1/s\" } }, \"service_bus\": { \"orders\": {} },"
        print "\"consumer\": { \"writer\": { \"from\": \"orders\", \"replicas\": 2, \"renew_for\": \"0s\", \"handler\": [{ \"work\": \"0s..90s\" }, { \"write\": \"db\" }] } },"
        print "\"sink\": { \"db\": {} }, \"expect\": { \"duplicates\": 0 } }, \"draws\": ["
        for (n = 1; n <= messages; n++)
            print (n > 1 ? "," : "") "{ \"part\": \"writer\", \"what\": \"step 1 time\", \"message\": \"api/" n "\", \"nth\": 1, \"value\": \"" (n < messages ? "500ms" : "70s") "\" }"
        print "] }"
    }'
}

# The starter scenario, swept over so many lock durations and as many concurrencies.
sweep() {
    sed '/^\[sweep\]/q' scenario.toml
    echo "\"service_bus.orders.lock_duration\" = [$(seq -s, -f '"%gs"' 10 $((9 + $1)))]"
    echo "\"consumer.writer.concurrency\" = [$(seq -s, 3 $((2 + $1)))]"
}

printf '%-8s %-58s %8s %6s\n' command input 'CPU s' MB
row 'the starter' init

row 'a template, its parameters and a host.json' import "$project"/tests/import/{shop,shop.parameters,host}.json
flat_template 1000 >flat.json
row 'a template of 5,000 resources' import flat.json
looped_template 800 >looped.json
row 'a template that loops over 800 queues' import looped.json
terraform_plan 1000 >plan.json
row 'a Terraform plan of 10,000 resources' import plan.json

row '500 messages' explain scenario.toml
million=("$project/benches/peek-lock.toml" --set producer.api.messages=1000000)
row 'a million messages' explain "${million[@]}"
row 'a million messages, as CSV' explain "${million[@]}" --csv

row 'a shrunk trace' replay "$project/tests/formats/1/trace.json"
long_trace 100000 >long.json
row 'a trace of 100,000 draws' replay long.json

unsafe=(scenario.toml --set sink.db.idempotent=false --set expect.duplicates=0 --check-for 0s)
row '500 messages and 100 seeds, without check' advise "${unsafe[@]}"
row '100,000 messages and 2 seeds, without check' advise "${unsafe[@]}" --set producer.api.messages=100000 --seeds 2
seq -f '%gms' 0.01 0.01 1000 | sed '1i time' >times.csv
row '100,000 measured times and 10 seeds, without check' advise "${unsafe[@]}" --seeds 10 \
    --set 'consumer.writer.handler[0].work={ csv = "times.csv", column = "time" }'

# One short run of each point, so that the time is that of reading the sweep and writing its report.
brief=(--seeds 1 --set producer.api.messages=10)
row 'the report of 2 design points' run scenario.toml "${brief[@]}"
sweep 70 >sweep.toml
row 'the report of 4,900 design points' run sweep.toml "${brief[@]}"

for shards in 2 100; do
    for shard in $(seq $shards); do
        "$brokerlab" run scenario.toml --seeds $((shards * 250)) --set producer.api.messages=10 --shard "$shard/$shards" --out "parts-$shards" >out
    done
    row "$shards shards of 500 runs" merge "parts-$shards"/*.json
done
exit "${has_failed:-0}"
