# frozen_string_literal: false

# Holds about ARGV[1] objects of one shape, and keeps busy. Each line of input times dump_all.
require 'io/wait'
require 'objspace'

class Order
  def initialize(id)
    @id = id
    @customer = "customer #{id} " * 4
    @items = [id, id.to_s, :paid, nil]
    @details = { note: "note #{id}", total: id }
  end
end

Link = Struct.new(:following, :item)

SHAPES = {
  'records' => ->(count) { Array.new(count / 6) { |id| [id, Order.new(id)] }.to_h },
  'plain' => ->(count) { Array.new(count) { Object.new } },
  # A list whose items are in an Array too is the hardest case for finding dominators.
  'list' => lambda { |count|
    items = Array.new(count / 2, &:to_s)
    [items.inject(nil) { |head, item| Link.new(head, item) }, items]
  }
}.freeze

def now
  Process.clock_gettime(Process::CLOCK_MONOTONIC)
end

KEPT = SHAPES.fetch(ARGV[0]).call(Integer(ARGV[1]))
GC.start
$stdout.sync = true
puts 'ready'
loop do
  100_000.times { nil }
  next unless $stdin.wait_readable(0)
  break unless $stdin.gets

  start = now
  File.open(File::NULL, 'w') { |file| ObjectSpace.dump_all(output: file) }
  puts now - start
end
