# frozen_string_literal: true

# Figures as Markdown. A round maps each profiler's name to the figures of its trial.
module Table
  # With a `base`, the figure is divided by that profiler's in the same round.
  Column = Struct.new(:title, :figure, :scale, :digits, :base) do
    def value(round, name)
      own = round.dig(name, figure)
      divisor = base ? round.dig(base, figure) : 1
      own * scale / divisor if own && divisor&.positive?
    end
  end

  COSTS = [
    Column.new('Ticks kept, %', :kept, 100, 1),
    Column.new('Target stopped, %', :stopped, 100, 2),
    Column.new('Throughput, % of unprofiled', :speed, 100, 1),
    Column.new('Own CPU, % of a core', :cpu, 100, 1),
    Column.new('Own memory, MB', :megabytes, 1, 1)
  ].freeze

  RATIOS = [
    Column.new('Stopped / bare', :stopped, 1, 2, 'bare'),
    Column.new('Stopped / rbspy', :stopped, 1, 3, 'rbspy'),
    Column.new('Throughput / stackprof', :speed, 1, 3, 'stackprof'),
    Column.new('Throughput / bare-kernel', :speed, 1, 3, 'bare-kernel'),
    Column.new('Own CPU / baseline', :cpu, 1, 2, 'baseline'),
    Column.new('Own CPU / baseline-daemon', :cpu, 1, 2, 'baseline-daemon')
  ].freeze

  module_function

  def summary(values, digits)
    return '' if values.empty?

    sorted = values.sort
    median = (sorted[(sorted.size - 1) / 2] + sorted[sorted.size / 2]) / 2.0
    middle, low, high = [median, *sorted.minmax].map { |value| format("%.#{digits}f", value) }
    low == high ? middle : "#{middle} (#{low} to #{high})"
  end

  def profilers(rounds, names, columns)
    columns = columns.select { |column| !column.base || rounds.first.key?(column.base) }
    rows = names.map do |name|
      cells = columns.map do |column|
        summary(rounds.filter_map { |round| column.value(round, name) }, column.digits)
      end
      [name, *cells]
    end
    markdown(['Profiler', *columns.map(&:title)], rows)
  end

  def markdown(titles, rows)
    widths = [titles, *rows].transpose.map { |cells| cells.map(&:size).max }
    [titles, widths.map { |width| '-' * width }, *rows].map { |row| line(row, widths) }.join
  end

  def line(cells, widths)
    "| #{cells.zip(widths).map { |cell, width| cell.ljust(width) }.join(' | ')} |\n"
  end
end
