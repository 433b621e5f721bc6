"""An application's metrics in CloudWatch, which finds one only by its exact namespace, dimensions and unit."""

import datetime

UNITS = {"StatusOrdinal": "None", "FleetMinSupportCode": "None", "DataBytesProcessed": "Bytes"}


def unit_of(metric):
    return "Milliseconds" if metric.endswith(("Time", "MillisBehindLatest")) else UNITS.get(metric, "Count")


def read_points(cloudwatch, application, path, **dimensions):
    """`path` is the operation, a slash and the metric. There is a point for each second, oldest first."""
    operation, metric = path.split("/")
    now = datetime.datetime.now(datetime.UTC)
    points = cloudwatch.get_metric_statistics(
        Namespace=application,
        MetricName=metric,
        Dimensions=[{"Name": name, "Value": value} for name, value in {"Operation": operation, **dimensions}.items()],
        Unit=unit_of(metric),
        StartTime=(now - datetime.timedelta(minutes=10)).replace(microsecond=0),
        EndTime=now + datetime.timedelta(minutes=1),
        Period=1,
        Statistics=["SampleCount", "Sum", "Minimum", "Maximum"],
    )["Datapoints"]
    return sorted(points, key=lambda point: point["Timestamp"])
