#!/usr/bin/env bash
# One DAgger round on the twin, as docs/tutorial.md tells it: scripts/round.sh FOLDER
# Run it again after an interruption, and it goes on with the step that it was in.
set -euo pipefail
mkdir -p "${1:?Name a folder for the round.}"
cd "$1"
if [ ! -e .round ] && [ -n "$(ls -A)" ]; then
  echo "$1 holds other files. Name a new folder." >&2
  exit 1
fi
mkdir -p .round
exec 9<.round
flock --nonblock 9 || { echo "A part of this round is still running." >&2 && exit 1; }
[ -e robotd.toml ] || printf '[twin]\nseed = 1\n' >robotd.toml

export HF_HUB_DISABLE_TELEMETRY=1
export OMP_NUM_THREADS=$((($(getconf _NPROCESSORS_ONLN) + 1) / 2)) # two trainings run side by side
precision=no # where a processor only emulates bfloat16, it is far slower
if grep -qsE 'avx512_bf16|amx_bf16' /proc/cpuinfo; then precision=bf16; fi

small_act=(
  --policy.type=act --policy.dim_model=128 --policy.n_heads=4 --policy.dim_feedforward=256
  --policy.n_encoder_layers=1 --policy.use_vae=false --policy.dropout=0
  --policy.chunk_size=50 --policy.n_action_steps=15
)
recipe=(
  --batch_size=16 --num_workers=0 --accelerator.mixed_precision="$precision"
  --use_policy_training_preset=false --optimizer.type=adamw --optimizer.lr=3e-4
  --optimizer.fused=true --optimizer.grad_clip_norm=1
  --scheduler.type=cosine_annealing_with_warmup --scheduler.num_warmup_steps=50
  --policy.push_to_hub=false --trackio.enable=false
)
from_v1=(--policy.path=outputs/v1/checkpoints/last/pretrained_model --steps=1800)

once() { # NAME COMMAND...
  [ -e ".round/$1" ] && return
  echo "== $1, at $(date +%T)"
  "${@:2}"
  touch ".round/$1"
}

session() { # NAME ALL-ITS-RUNS OPTION...
  local counted
  counted=$(robotd report "$1" --csv - 2>/dev/null | grep -cE ',(success|empty_grip|stall|timeout),' || :)
  [ "$counted" -ge "$2" ] || robotd eval --fast --session "$1" "${@:3}"
}

build() { # NAME OPTION...
  [ -e "data/$1" ] || robotd dataset build --out "data/$1" "${@:2}"
}

train() { # NAME DATASET OPTION...
  rm -rf "outputs/$1" "policies/$1.toml" # of a training that was interrupted
  echo "Its log is $PWD/$1.log."
  lerobot-train --dataset.repo_id="local/$2" --dataset.root="data/$2" --output_dir="outputs/$1" \
    "${recipe[@]}" "${@:3}" >"$1.log" 2>&1
  robotd policy add "$1" "outputs/$1" --units degrees
}

once demonstrations session demonstrations 50 expert --runs 50 --seed 1
once first-data build first demonstrations --width 96
once v1 train v1 first "${small_act[@]}" --steps=3000
once rescues session rescues 100 v1 --runs 100 --seed 2 --timeout 10
once second-data build second rescues --base data/first
once control train control first "${from_v1[@]}" &
once v2 train v2 second "${from_v1[@]}"
wait $!
once final session final 300 v1 v2 control --runs 100 --seed 3 --timeout 10

robotd report final --html final.html
robotd compare final:v2 final:v1
robotd compare final:v2 final:control
