# frozen_string_literal: true

require_relative 'profilers'

# How far estimates of allocations are from the truth, and how long `heap` pauses its target.
module MemoryProbes
  FIXTURE = File.expand_path('../../fixtures/allocations.rb', __dir__)
  PART = 1_000_000
  RUBIES = %w[debian-12 debian-13 stripped-3.4.8 stripped-4.0.6].freeze
  SHAPES = %w[loop sizes threads tasks batches].freeze
  HEAP = Workload.new('A large heap', 'allocating.rb', %w[5000000])

  module_function

  def objects_by_method(ruby, shape, *options)
    command = [File.join(CACHE, 'rubies', ruby, 'bin/ruby'), '--disable-gems', FIXTURE, shape]
    capture(RBSAMPLE, 'record', '-q', '-o', 'out.rbsample', '--allocations', *options, '--',
            *command, PART.to_s)
    report = capture(RBSAMPLE, 'report', 'out.rbsample', '--measure', 'allocations', '-f', 'json')
    JSON.parse(report).fetch('rows').to_h { |row| [row['name'][/#.*/], row['total']] }
  end

  # The error of whichever of the three methods has the largest.
  def worst_error(...)
    totals = objects_by_method(...)
    { '#one' => 1, '#two' => 2, '#three' => 3 }.map do |name, parts|
      100 * (totals.fetch(name, 0).fdiv(parts * PART) - 1).abs
    end.max
  end

  def heap_pause
    Target.run(HEAP) do |target|
      heap = JSON.parse(capture(RBSAMPLE, 'heap', '--json', '--pid', target.pid.to_s))
      heap.fetch('paused_ms') / heap.fetch('objects') * 1e6
    end
  end

  def all
    errors = SHAPES.product(RUBIES).to_h do |shape, ruby|
      ["Worst error, %: #{shape}, #{ruby}", -> { worst_error(ruby, shape) }]
    end
    errors.merge('Worst error, %: batches, debian-12, at a cost of 100%' =>
                   -> { worst_error('debian-12', 'batches', '--allocation-cost=100') },
                 'Pause of heap, ms for a million objects' => -> { heap_pause })
  end
end
