#!/bin/bash
# Makes the fixtures with a commit's own code: bash tests/released/make.sh COMMIT
# It works in /tmp/released, under the host name "lab", so that they name nothing of this machine.
set -euo pipefail
if [ "$(hostname)" != lab ]; then
  exec unshare --map-root-user --uts bash -c 'hostname lab && exec bash "$@"' bash "$0" "$@"
fi

target=$(cd "$(dirname "$0")" && pwd)/$1
mkdir "$target" /tmp/released /tmp/released/source
git -C "$(git rev-parse --show-toplevel)" archive "$1" | tar -x -C /tmp/released/source
cd /tmp/released
cp source/examples/conv{,_portable}.pte source/tests/data/mlp/{mlp.onnx,mlp-vmvx.vmfb} .
cp source/tests/data/executorch/{external.pte,external.ptd} .
export PYTHONPATH=$PWD/source BENCHTASKS_CACHE_DIR=$PWD/cache BENCHTASKS_LOCK_DIR=$PWD
small=(--device local --iterations 5)
history=(--sink sqlite=history.db)

python -m benchtasks bench external.pte --data external.ptd --num-threads 1 --num-threads 2 \
  --repeats 3 --tag branch=main "${small[@]}" "${history[@]}" --output bench
python -m benchtasks compare conv.pte conv_portable.pte --num-threads 1 --pairs 3 --seed 1 \
  "${small[@]}" "${history[@]}" --output compare
python -m benchtasks bench mlp.onnx --api async --nireq 2 --nstreams 1 --ov-device CPU \
  --infer-precision FP32 "${small[@]}" "${history[@]}" --output openvino
python -m benchtasks bench mlp-vmvx.vmfb --min-time 0.01 --warmup 0 --git_hash abc123 \
  "${small[@]}" "${history[@]}" --output iree

# Killed in the pause before its last process: one case is finished, the other has 1 of 2.
python -m benchtasks bench conv.pte conv_portable.pte --repeats 2 --cooldown 2 \
  "${small[@]}" --output killed &
until grep -qs '"status":"ok"' killed/journal.jsonl; do sleep 0.05; done
kill -KILL $!
wait $! || true

runs=(bench compare openvino iree killed)
python -m benchtasks report "${runs[@]}" --output merged --sink csv=report/rows.csv \
  --sink json=report/rows.json --sink bencher=report/bencher.json \
  --sink github-action-benchmark=report/github-action-benchmark.json \
  --sink markdown=report/summary.md
python -m benchtasks report iree --output merged --sink mako=report/mako.log
for run in "${runs[@]}"; do
  python -m benchtasks report "$run" --output merged | grep -v ^Written: >"report/$run.txt"
done

# Only the killed run needs more than its result.json.
cp -r --parents {bench,compare,openvino,iree}/result.json killed history.db report "$target"
cd source
cp -r --parents cmake/{CMakeLists.txt,harness,adapters/{executorch.*,shapes.h}} "$target"
