# frozen_string_literal: true

# What every workload does besides its work: it reports its own clocks whenever it gets SIGPWR.

require_relative '../../fixtures/support'

module Harness
  module_function

  # The block gives the work done so far, in any unit.
  def start(details = {}, &progress)
    start_stackprof(*ENV['BENCH_STACKPROF'].split) if ENV.key?('BENCH_STACKPROF')
    trap('PWR') { say_progress(progress.call) }
    Fixture.say(:ready, details)
  end

  # `worked_at` is when that much work had been done, so that a unit in progress does not count.
  def say_progress(work)
    Fixture.say(:mark, clocks.merge(work: work, worked_at: @worked_at || Fixture.wall))
  end

  # Calls the block for ever, and counts the calls as the work done.
  def repeat
    rounds = 0
    start { rounds }
    loop do
      yield
      @worked_at = Fixture.wall
      rounds += 1
    end
  end

  # Yields once the stack holds this many frames.
  def at_depth(frames, &block)
    descend(frames - caller_locations.size - 1, &block)
  end

  def descend(levels, &block)
    levels > 1 ? descend(levels - 1, &block) : yield
  end

  # Signal handlers run on the main thread. Its run time in schedstat lags by up to a kernel tick,
  # so that comes from its CPU clock, which reads the same counter after bringing it up to date.
  def clocks
    queued = File.read('/proc/thread-self/schedstat').split[1].to_f / 1e6
    { wall: Fixture.wall, cpu: Fixture.cpu, queued: queued }
  end

  # SIGUSR2 switches it off and on, and SIGTERM asks how many samples it has taken.
  def start_stackprof(mode, interval)
    require 'stackprof'
    options = { mode: mode.to_sym, raw: mode == 'wall', interval: Integer(interval) }
    began = Fixture.wall
    StackProf.start(**options)
    trap('USR2') { StackProf.stop || StackProf.start(**options) }
    trap('TERM') { report_stackprof(began, options) }
  end

  def report_stackprof(began, options)
    StackProf.stop
    Fixture.say(:stackprof, ms: Fixture.wall - began, samples: StackProf.results[:samples])
    StackProf.start(**options)
  end
end
