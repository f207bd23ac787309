# frozen_string_literal: true

require_relative 'profilers'

# Costs of rbsample that have no counterpart in the peers. Each is taken on the 55-frame loop.
module Probes
  module_function

  # The difference between a short recording and a longer one leaves out attaching and writing.
  def calls_per_tick(profiler)
    Target.run(WORKLOADS['loop']) do |target|
      (calls, ticks), (more_calls, more_ticks) = [1, 3].map do |seconds|
        capture('strace', '-f', '-c', '-U', 'calls,name', '-o', 'out.strace',
                *profiler.command(target.pid, seconds))
        [File.read('out.strace')[/(\d+) total$/, 1].to_i, profiler.recording.fetch('ticks')]
      end
      (more_calls - calls).fdiv(more_ticks - ticks)
    end
  end

  # Starting, attaching, printing one sample and exiting: more than the time to a first sample.
  def snapshot_milliseconds(ruby)
    Target.run(WORKLOADS['loop'], ruby: ruby) do |target|
      start = Process.clock_gettime(Process::CLOCK_MONOTONIC, :float_millisecond)
      capture(RBSAMPLE, 'snapshot', '--pid', target.pid.to_s, '--native', 'auto')
      Process.clock_gettime(Process::CLOCK_MONOTONIC, :float_millisecond) - start
    end
  end

  # Both on one core, with a stack that is costly to sample.
  def share_of_shared_core(profiler)
    Target.run(Workload.new('deep', 'loop.rb', %w[3000 0])) do |target|
      pid = target.pid.to_s
      capture('taskset', '--all-tasks', '--pid', '1', pid)
      first = target.mark
      capture('taskset', '1', *profiler.command(pid, 3))
      cpu, wall = target.mark.values_at(:cpu, :wall)
      100 * (cpu - first[:cpu]) / (wall - first[:wall])
    end
  end

  def for_each_source(title, probe)
    PROFILERS.slice('baseline', 'rbsample', 'rbsample-ptrace').to_h do |name, profiler|
      ["#{title}, #{name}", -> { send(probe, profiler) }]
    end
  end

  def all
    dwarf_ruby = File.join(CACHE, 'rubies/dwarf-shared/bin/ruby')
    counted = for_each_source('System calls per tick', :calls_per_tick)
    counted.merge!(for_each_source('Share of a shared core (%)', :share_of_shared_core))
    counted.merge('Attach and take one sample (ms)' => -> { snapshot_milliseconds(RbConfig.ruby) },
                  'The same, reading DWARF (ms)' => -> { snapshot_milliseconds(dwarf_ruby) })
  end
end
