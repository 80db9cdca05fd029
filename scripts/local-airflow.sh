#!/usr/bin/env bash
# local-airflow.sh HOME: run Airflow on loopback, with the demo as the default job of jarua_align, until Ctrl-C.
# `airflow standalone` would open its log servers to every interface, so the parts are started one by one.
set -euo pipefail

mkdir -p "$1"
AIRFLOW_HOME=$(cd "$1" && pwd)
port=${PORT:-8080}
export AIRFLOW_HOME
export AIRFLOW__CORE__DAGS_FOLDER=$AIRFLOW_HOME/dags AIRFLOW__CORE__LOAD_EXAMPLES=False
export AIRFLOW__CORE__DAGS_ARE_PAUSED_AT_CREATION=False AIRFLOW__CORE__PARALLELISM=2
export AIRFLOW__CORE__HOSTNAME_CALLABLE=socket.gethostname
export AIRFLOW__API__HOST=127.0.0.1 AIRFLOW__API__PORT=$port AIRFLOW__API__BASE_URL=http://127.0.0.1:$port
export AIRFLOW__JARUA__JOB=$AIRFLOW_HOME/demo AIRFLOW__JARUA__OUT="$AIRFLOW_HOME/runs/{{ ds }}"
export AIRFLOW__JARUA__PUBLISH_TO=$AIRFLOW_HOME/published
# The demo needs no encoder, but these show the whole loop: extend, train and match, in rounds.
export AIRFLOW__JARUA__SETTINGS='["encoder=jarua", "matcher.min_encoder_share=0"]'
export AIRFLOW_CONN_JARUA_SPARK=${AIRFLOW_CONN_JARUA_SPARK:-'{"conn_type": "spark", "host": "local[*]"}'}

mkdir -p "$AIRFLOW_HOME/dags" "$AIRFLOW_HOME/logs"
cp "$(dirname "$0")/../dags/jarua_align.py" "$AIRFLOW_HOME/dags/"
[ -d "$AIRFLOW__JARUA__JOB" ] || python -c 'import sys, jarua.synthetic as g; g.generate(sys.argv[1])' "$AIRFLOW__JARUA__JOB"
airflow db migrate >"$AIRFLOW_HOME/logs/migrate.log" 2>&1
airflow dags reserialize >>"$AIRFLOW_HOME/logs/migrate.log" 2>&1

pids=()
trap 'kill "${pids[@]}" 2>/dev/null; wait' EXIT
for part in api-server "scheduler --skip-serve-logs" dag-processor; do
  # shellcheck disable=SC2086  # a part may come with an option
  airflow $part >"$AIRFLOW_HOME/logs/${part%% *}.log" 2>&1 &
  pids+=($!)
done
until (: <"/dev/tcp/127.0.0.1/$port") 2>/dev/null; do
  kill -0 "${pids[0]}" 2>/dev/null || { tail "$AIRFLOW_HOME/logs/api-server.log" >&2; exit 1; }
  sleep 1
done

cat <<END
Airflow is ready at http://127.0.0.1:$port/dags/jarua_align
Log in as admin, with the password in $AIRFLOW_HOME/simple_auth_manager_passwords.json.generated
Press Trigger to align the demo. The results go to $AIRFLOW__JARUA__PUBLISH_TO. Ctrl-C stops Airflow.
END
wait
