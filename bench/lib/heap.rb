# frozen_string_literal: true

# The pause, time and memory of `heap --owners`, beside dump_all's pause on the same heap.

require 'json'
require 'optparse'
require_relative 'table'

RBSAMPLE = File.join(ENV.fetch('RBSAMPLE_BUILD'), 'rbsample')
WORKLOAD = File.expand_path('../workloads/heap.rb', __dir__)
TITLES = ['Shape', 'Objects', 'Heap, MB', 'Pause, ms', 'Pause / dump_all', 'Time, s',
          'Time, ns an object', 'Peak memory / heap'].freeze
ROUNDS = 3

def parse_options
  options = { shapes: %w[records plain list], objects: %w[1000000 10000000], ruby: RbConfig.ruby }
  OptionParser.new('Usage: bench/heap [OPTION...]') do |parser|
    parser.on('--shapes A,B', Array, 'of records, plain and list (all)')
    parser.on('--objects N,M', Array, 'the sizes of heap (1000000,10000000)')
    parser.on('--ruby PATH', 'the Ruby to read')
  end.parse!(into: options)
  options
end

def now
  Process.clock_gettime(Process::CLOCK_MONOTONIC)
end

# The kernel keeps the peak, so the last reading before the exit misses next to nothing.
def peak_memory(pid)
  peak = 0
  while (kilobytes = File.read("/proc/#{pid}/status")[/^VmHWM:\s*(\d+)/, 1])
    peak = kilobytes.to_i * 1024
    sleep 0.002
  end
  peak
end

def read_heap(pid)
  start = now
  IO.popen([RBSAMPLE, 'heap', '--owners', '--json', '--limit=5', "--pid=#{pid}"]) do |output|
    peak = peak_memory(output.pid)
    JSON.parse(output.read, symbolize_names: true).merge(seconds: now - start, peak: peak)
  end
end

def figures(heap, dump_seconds)
  objects, bytes, paused, seconds = heap.values_at(:objects, :bytes, :paused_ms, :seconds)
  [objects, bytes / 1e6, paused, paused / 1000 / dump_seconds, seconds, seconds * 1e9 / objects,
   heap[:peak].fdiv(bytes)]
end

def measure(ruby, shape, objects)
  IO.popen([ruby, WORKLOAD, shape, objects], 'r+') do |target|
    target.gets
    rounds = Array.new(ROUNDS) { figures(read_heap(target.pid), target.puts || Float(target.gets)) }
    rounds.transpose.map { |values| values.sort[ROUNDS / 2] }
  end
end

options = parse_options
rows = options[:shapes].product(options[:objects]).map do |shape, objects|
  medians = measure(options[:ruby], shape, objects)
  [shape, *medians.zip([0, 0, 0, 2, 2, 0, 2]).map { |value, digits| value.round(digits).to_s }]
end
puts Table.markdown(TITLES, rows)
